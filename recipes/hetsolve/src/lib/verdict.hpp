// When a solve should stop, and what to tell the user.
#pragma once

#include "frame.hpp"
#include "session.hpp"

namespace hetsolve {

// What a solver remembers from one solve to the next.
struct Settings {
  int preconditioner = HETSOLVE_JACOBI;
  int restart = 30;
  hetsolve_monitor monitor = nullptr;
  void* monitor_data = nullptr;
};

struct Problem : Settings {
  int method;
  double tolerance;
  int max_iterations;
  const double* b;
  double* x;
};

// What the ranks agree on after a run of steps. The residuals are State's.
struct Progress {
  Phase phase;
  int iterations;
  double residual;
  double best_residual;
  double kept_residual;
};

class Judge {
 public:
  Judge(const Problem& problem, int order);

  // Between restarts: whether to queue more iterations.
  bool goes_on(const Progress& now);
  // At a restart, whose residual is true. `ended` is how the iterations before it ended.
  hetsolve_reason verdict(const Progress& now, Phase ended);

 private:
  bool stagnant(int iterations, double residual);

  int limit_;
  bool gmres_;
  long long patience_;  // iterations without progress
  double mark_ = HUGE_VAL;
  int marked_at_ = 0;
  int started_at_ = -1;
  double halved_to_ = HUGE_VAL;
  int false_finishes_ = 0;
};

// Reading its basis is most of GMRES's work, and floats halve that. They limit what one cycle can
// gain, so they serve only while cycles gain little and the true residual bears their estimates
// out.
class Precision {
 public:
  explicit Precision(int order) : trusted_(order >= 65536) {}

  bool compact() const { return compact_; }
  // After a cycle that went from the true residual `before` to `after`. `length` is State's.
  void review(double before, const Progress& estimate, double after, double length);

 private:
  bool trusted_;
  bool compact_ = false;
};

// The error for a solve that stopped short, with what to try.
Error explain(hetsolve_reason reason, const Problem& problem, const hetsolve_report& report);

}  // namespace hetsolve
