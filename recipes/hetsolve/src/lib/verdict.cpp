// Judging the residuals, and putting a failure into words.
#include "verdict.hpp"

#include <cstdio>

namespace hetsolve {
namespace {

// The recurrence's residual drifts from the true one. When it claims convergence this often
// without halving the true residual, the tolerance is beyond what rounding allows.
constexpr int max_false_finishes = 5;

// Less of a fall than this is no progress.
constexpr double least_progress = 0.999;

const char* remedy(const Problem& problem) {
  const bool factored =
      problem.preconditioner == HETSOLVE_ILU || problem.preconditioner == HETSOLVE_IC;
  if (problem.method == HETSOLVE_CG && !factored) {
    return "the preconditioner ic, or the method gmres if the matrix is not symmetric definite";
  }
  if (problem.method != HETSOLVE_GMRES) {
    return problem.preconditioner == HETSOLVE_ILU ? "the method gmres"
                                                  : "the method gmres with the preconditioner ilu";
  }
  return problem.preconditioner == HETSOLVE_ILU
             ? "a longer restart, the preconditioner jacobi, or a direct solver"
             : "the preconditioner ilu, or a longer restart";
}

}  // namespace

// A GMRES cycle that gains nothing is followed by one just like it. The other methods may wander
// for more iterations than there are rows, and still converge.
Judge::Judge(const Problem& problem, int order)
    : limit_(problem.max_iterations),
      gmres_(problem.method == HETSOLVE_GMRES),
      patience_(gmres_ ? 10LL * problem.restart : std::max(500LL, 4LL * order)) {}

bool Judge::stagnant(int iterations, double residual) {
  if (residual < least_progress * mark_) {
    mark_ = residual;
    marked_at_ = iterations;
  }
  return iterations - marked_at_ >= patience_;
}

bool Judge::goes_on(const Progress& now) {
  if (now.phase != running || now.iterations >= limit_) return false;
  return gmres_ || !stagnant(now.iterations, now.best_residual);
}

hetsolve_reason Judge::verdict(const Progress& now, Phase ended) {
  if (now.phase == within_tolerance) return HETSOLVE_REASON_CONVERGED;
  if (now.phase == not_a_number || ended == not_a_number) return HETSOLVE_REASON_NAN;
  if (now.phase == diverged || ended == diverged) return HETSOLVE_REASON_DIVERGED;
  if (now.phase == broken_down || now.iterations == started_at_) return HETSOLVE_REASON_BREAKDOWN;
  started_at_ = now.iterations;
  if (now.residual < halved_to_ / 2) {
    halved_to_ = now.residual;
    false_finishes_ = 0;
  } else if (ended == within_tolerance && ++false_finishes_ == max_false_finishes) {
    return HETSOLVE_REASON_STAGNATED;
  }
  if (ended == within_tolerance) mark_ = HUGE_VAL;  // it came from estimates that were wrong
  if (stagnant(now.iterations, now.residual)) return HETSOLVE_REASON_STAGNATED;
  return now.iterations >= limit_ ? HETSOLVE_REASON_LIMIT : HETSOLVE_REASON_NONE;
}

void Precision::review(double before, const Progress& estimate, double after, double length) {
  const bool borne_out = std::fabs(after - estimate.residual) < 0.01 * (before - after);
  if (estimate.phase != running || !borne_out) trusted_ = false;
  compact_ = trusted_ && after > 1e-3 * before && length > 1e-20 && length < 1e20;
}

Error explain(hetsolve_reason reason, const Problem& problem, const hetsolve_report& report) {
  hetsolve_status status = HETSOLVE_NOT_CONVERGED;
  const char* what = "not converged within the iteration limit";
  std::string advice = remedy(problem);
  if (reason == HETSOLVE_REASON_LIMIT) {
    advice = "more iterations, or " + advice;
  } else if (reason == HETSOLVE_REASON_DIVERGED) {
    what = "not converged: the residual diverged";
  } else if (reason == HETSOLVE_REASON_STAGNATED) {
    what = "not converged: the residual stagnated";
    if (report.residual < 1e-6) advice = "a larger tolerance, since rounding may allow no better";
  } else if (reason == HETSOLVE_REASON_BREAKDOWN) {
    status = HETSOLVE_BREAKDOWN;
    what = "breakdown: the matrix is singular or does not suit the method";
  } else {
    status = HETSOLVE_NAN;
    what = "a NaN or an infinity was given or arose";
    advice = "checking and scaling the matrix, b and x, or another preconditioner";
  }
  std::array<char, 320> text{};
  std::snprintf(text.data(), text.size(), "%s (iterations %d, residual %.3g); try %s", what,
                report.iterations, report.residual, advice.c_str());
  return {status, text.data()};
}

}  // namespace hetsolve
