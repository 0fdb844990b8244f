// A matrix with its work vectors, and the loop that drives the steps.
#pragma once

#include "factors.hpp"
#include "tasks.hpp"
#include "verdict.hpp"

namespace hetsolve {

// Every rank makes the same calls.
class Solver {
 public:
  Solver(const Session& session, const Csr& csr);

  int ghosts() const { return matrix_.ghosts; }
  // Fills in `report` and `reason`, and throws unless the solve converged.
  void solve(const Problem& problem, hetsolve_report& report, hetsolve_reason& reason);

 private:
  double check_problem() const;
  void prepare();
  hetsolve_reason drive(Progress& now);
  Progress restart(bool from_best = false);
  Progress iterate(int count, int column);
  void submit_iteration(int column);
  void end_cycle(int count);
  void precondition(Slot from, Slot to);
  void exchange_ghosts(Slot vector);
  template <class Submit>
  Progress run(const Submit& submit);
  template <class... Steps>
  void submit_steps();

  const Session& session_;
  Matrix matrix_;
  Factors factors_;
  std::array<Handle, slot_count> work_;
  Tasks tasks_;
  Arguments arguments_{};
  Problem problem_{};  // of the solve under way
  State latest_{};     // at the last look
};

}  // namespace hetsolve
