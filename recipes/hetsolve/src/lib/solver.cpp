// The host's side of a solve: queue iterations, and look at the state now and then.
#include "solver.hpp"

namespace hetsolve {
namespace {

int default_iterations(int order) { return 10 * std::clamp(order, 100, 10000); }

}  // namespace

Solver::Solver(const Session& session, const Csr& csr)
    : session_(session), matrix_(make_matrix(session, csr)), tasks_(session, matrix_.rows) {
  arguments_.rows = matrix_.rows;
  arguments_.launches = &factors_.launches;
  // hetrun allocates these where and when they are first used.
  for (const Slot slot : {spare, kept, r, r0, v, t})
    work_[slot] = session.zeros<double>(matrix_.rows);
  for (const Slot slot : {p, y, z}) work_[slot] = session.zeros<double>(matrix_.rows + ghosts());
  work_[state] = session.zeros<State>(1);
  work_[partials] = session.zeros<double>(std::size_t{max_sums} * max_parts);
  work_[totals] = session.zeros<double>(max_sums);
}

// The factors and GMRES's basis are made when a solve first needs them.
void Solver::prepare() {
  if (factors_.kind != problem_.preconditioner) {
    factors_ = Factors();
    factors_ = make_factors(session_, matrix_, problem_.preconditioner);
  }
  if (problem_.method == HETSOLVE_GMRES && arguments_.restart != problem_.restart) {
    const std::size_t vectors = problem_.restart + 1;
    arguments_.restart = 0;
    work_[basis] = session_.zeros<double>(vectors * basis_stride(matrix_.rows));
    work_[dots] = session_.zeros<double>(vectors);
    work_[cycle] = session_.zeros<double>(Cycle::size(problem_.restart));
    work_[partials] = session_.zeros<double>((vectors + max_sums) * max_parts);
    arguments_.restart = problem_.restart;
  }
  for (int slot = 0; slot < slot_count; ++slot) tasks_.bind(static_cast<Slot>(slot), work_[slot]);
  tasks_.bind(row_start, matrix_.row_start);
  tasks_.bind(columns, matrix_.columns);
  tasks_.bind(values, matrix_.values);
  tasks_.bind(jacobi, factors_.jacobi);
  tasks_.bind(factor_start, factors_.start);
  tasks_.bind(factor_columns, factors_.columns);
  tasks_.bind(factor_values, factors_.values);
  tasks_.bind(pivots, factors_.pivots);
  tasks_.bind(schedule, factors_.schedule);
}

void Solver::exchange_ghosts(Slot vector) {
  tasks_.alias(ghosted, vector);
  Arguments parcelled{};
  for (const Route& route : matrix_.outgoing) {
    tasks_.bind(picks, route.picks);
    tasks_.bind(parcel, route.parcel);
    parcelled.rows = route.count;
    tasks_.submit<Pack>(parcelled);
    check(hetrun_send(route.parcel.get(), route.peer, 0));
  }
  for (const Route& route : matrix_.incoming) {
    check(hetrun_receive(route.parcel.get(), route.peer, 0));
    tasks_.bind(parcel, route.parcel);
    parcelled.rows = route.count;
    parcelled.offset = route.offset;
    tasks_.submit<Unpack>(parcelled);
  }
}

template <class... Steps>
void Solver::submit_steps() {
  const auto fetch = [this](Slot vector) {
    if (vector != slot_count) exchange_ghosts(vector);
  };
  ((fetch(Steps::multiplies), tasks_.submit<Steps>(arguments_)), ...);
}

// Apply the factors, and make `target` name the result. Without any, that is `from` itself: the
// steps apply Jacobi in passing.
void Solver::precondition(Slot from, Slot to) {
  tasks_.alias(source, from);
  tasks_.alias(target, factors_.start ? to : from);
  if (factors_.start) submit_steps<Precondition>();
}

// Run what `submit` queues. Ranks may round differently, so they agree on the outcome.
template <class Submit>
Progress Solver::run(const Submit& submit) {
  std::array<double, 5> outcome{};
  session_.together([&] {
    submit();
    session_.wait();
    latest_ = *Acquired<State>(work_[state], HETRUN_READ).get();
    outcome = {static_cast<double>(latest_.phase), static_cast<double>(latest_.iterations),
               latest_.residual, latest_.best_residual, latest_.kept_residual};
  });
  session_.reduce(outcome, HETRUN_MAX);
  return {static_cast<Phase>(outcome[0]), static_cast<int>(outcome[1]), outcome[2], outcome[3],
          outcome[4]};
}

Progress Solver::restart(bool from_best) {
  return run([&] {
    latest_.phase = running;
    if (from_best) latest_.current = latest_.best;
    *Acquired<State>(work_[state], HETRUN_WRITE).get() = latest_;
    submit_steps<CopyGuess, Restart, Keep>();
  });
}

// `column` counts the iterations since the restart.
void Solver::submit_iteration(int column) {
  if (problem_.method == HETSOLVE_CG) {
    precondition(r, z);
    if (factors_.start) submit_steps<CgWeigh>();
    submit_steps<CgDirection, CgProduct, CgAdvance>();
  } else if (problem_.method == HETSOLVE_BICGSTAB) {
    submit_steps<BicgDirection>();
    precondition(p, y);
    submit_steps<BicgFirstProduct, BicgHalfway>();
    precondition(r, z);
    submit_steps<BicgSecondProduct, BicgAdvance>();
  } else {
    arguments_.column = column;
    if (column == 0) submit_steps<GmresBegin>();
    precondition(y, z);
    submit_steps<GmresProduct>();
    for (const bool again : {false, true}) {
      arguments_.again = again;
      submit_steps<Project, Orthogonalise>();
    }
  }
}

Progress Solver::iterate(int count, int column) {
  const int before = latest_.iterations;
  const Progress now = run([&] {
    for (int i = 0; i < count; ++i) submit_iteration(column + i);
  });
  for (int done = before; problem_.monitor != nullptr && done < latest_.iterations; ++done) {
    problem_.monitor(done + 1, latest_.history[(done + 1) % max_batch], problem_.monitor_data);
  }
  return now;
}

// GMRES moves x only here, by the best mix of the cycle's `count` vectors.
void Solver::end_cycle(int count) {
  run([&] {
    Cycle(Acquired<double>(work_[cycle], HETRUN_READ_WRITE).get(), problem_.restart)
        .minimise(count);
    Acquired<State>(work_[state], HETRUN_READ_WRITE).get()->phase = running;
    arguments_.column = count - 1;
    submit_steps<GmresCombine>();
    precondition(y, z);
    submit_steps<GmresAdvance>();
  });
}

// However a run of iterations ends, a restart follows, and only its true residual can converge.
hetsolve_reason Solver::drive(Progress& now) {
  const bool gmres = problem_.method == HETSOLVE_GMRES;
  const int longest_run = gmres ? problem_.restart : problem_.max_iterations;
  Judge judge(problem_, matrix_.order);
  Precision precision(matrix_.order);
  now = restart();
  if (problem_.monitor != nullptr) problem_.monitor(0, now.residual, problem_.monitor_data);
  hetsolve_reason reason = judge.verdict(now, running);
  while (reason == HETSOLVE_REASON_NONE) {
    const Progress start = now;
    arguments_.compact = precision.compact();
    int done = 0;
    while (done < longest_run && judge.goes_on(now)) {
      // Batches start small, so that a short solve leaves few idle steps in the queue.
      const int batch = std::clamp(now.iterations, 1, max_batch);
      now = iterate(std::min({batch, longest_run - done, problem_.max_iterations - now.iterations}),
                    done);
      done = now.iterations - start.iterations;
    }
    Progress estimate = now;
    if (gmres && done > 0) end_cycle(done);
    now = restart();
    if (gmres) precision.review(start.residual, estimate, now.residual, latest_.length);
    if (arguments_.compact)
      estimate.phase = running;  // floats may be to blame, and are now given up
    reason = judge.verdict(now, estimate.phase);
  }
  if (reason != HETSOLVE_REASON_CONVERGED && !gmres) now = restart(true);
  return now.phase == within_tolerance ? HETSOLVE_REASON_CONVERGED : reason;
}

// Returns the largest magnitude in all of b, with a NaN counting as infinite.
double Solver::check_problem() const {
  const Problem& problem = problem_;
  session_.together([&] {
    require(problem.method >= HETSOLVE_BICGSTAB && problem.method <= HETSOLVE_GMRES,
            "unknown method");
    require(problem.tolerance >= 1e-100 && problem.tolerance < HUGE_VAL,
            "the tolerance must be finite and at least 1e-100");
    require(problem.max_iterations >= 0, "max_iterations cannot be negative");
    require(matrix_.rows == 0 || (problem.b != nullptr && problem.x != nullptr), "b or x is NULL");
    require(matrix_.rows == 0 || problem.b != problem.x, "b and x must be different arrays");
  });
  double largest = 0;
  for (int i = 0; i < matrix_.rows; ++i) {
    const double size = std::fabs(problem.b[i]);
    if (!(size <= largest)) largest = std::isnan(size) ? HUGE_VAL : size;
  }

  // Ranks with different settings would wait for each other for ever. A setting is the same
  // everywhere when its maximum equals its minimum.
  std::vector<double> most{largest, problem.tolerance, -problem.tolerance};
  for (const double setting :
       {problem.method, problem.max_iterations, problem.preconditioner, problem.restart}) {
    most.insert(most.end(), {setting, -setting});
  }
  session_.reduce(most, HETRUN_MAX);
  for (std::size_t i = 1; i < most.size(); i += 2) {
    require(most[i] == -most[i + 1],
            "the ranks differ in method, tolerance, max_iterations, preconditioner or restart");
  }
  return most[0];
}

void Solver::solve(const Problem& problem, hetsolve_report& report, hetsolve_reason& reason) {
  problem_ = problem;
  const double largest = check_problem();
  if (largest == 0) {
    std::fill_n(problem.x, matrix_.rows, 0.0);
    report = {0, 0};
    reason = HETSOLVE_REASON_CONVERGED;
    return;
  }
  if (problem.max_iterations == 0) problem_.max_iterations = default_iterations(matrix_.order);
  problem_.restart = std::min(problem.restart, matrix_.order);

  Handle given;
  Handle solution;
  session_.together([&] {
    prepare();
    given = session_.lend(const_cast<double*>(problem.b), matrix_.rows);  // only ever read
    solution = session_.lend(problem.x, matrix_.rows);
    tasks_.bind(b, given);
    tasks_.bind(x, solution);
  });
  const int exponent = std::clamp(std::ilogb(largest), -1000, 1000);
  latest_ = State{};
  latest_.scale = std::ldexp(1.0, -exponent);
  latest_.unscale = std::ldexp(1.0, exponent);
  latest_.tolerance = problem.tolerance;
  latest_.ceiling = latest_.kept_residual = HUGE_VAL;
  latest_.cg = problem.method == HETSOLVE_CG;
  latest_.factored = factors_.start != nullptr;

  Progress now{};
  const hetsolve_reason stopped = drive(now);
  // The report counts only once x has come back from the GPU.
  session_.together([&] {
    submit_steps<Deliver>();
    check(hetrun_unregister(solution.release()));
  });
  report = {now.kept_residual < HUGE_VAL ? now.kept_residual : NAN, now.iterations};
  reason = stopped;
  if (reason != HETSOLVE_REASON_CONVERGED) throw explain(reason, problem_, report);
}

}  // namespace hetsolve
