// The mathematics, written once for the CPU and the GPU. GMRES is in gmres.hpp.
#pragma once

#include "frame.hpp"

namespace hetsolve {

// Add to a dot product, sum[0], and to the sum of its terms' sizes, sum[1].
HETSOLVE_ANYWHERE inline void add_term(double* sum, double term) {
  sum[0] += term;
  sum[1] += fabs(term);
}

// Stop if a sum is a NaN or infinite. Returns whether the solve goes on.
HETSOLVE_ANYWHERE inline bool check_finite(State& s, double sum) {
  if (s.phase == running && !(fabs(sum) <= DBL_MAX)) s.phase = not_a_number;
  return s.phase == running;
}

// Stop if a dot product, which will be divided by, is nothing but rounding error.
HETSOLVE_ANYWHERE inline bool check_divisor(State& s, const double* sum) {
  if (check_finite(s, sum[1]) && fabs(sum[0]) <= 4 * DBL_EPSILON * sum[1]) s.phase = broken_down;
  return s.phase == running;
}

HETSOLVE_ANYWHERE inline bool check_residual(State& s, double squared_norm) {
  s.residual = sqrt(squared_norm) / s.b_norm;
  if (check_finite(s, s.residual) && s.residual <= s.tolerance) s.phase = within_tolerance;
  if (s.phase == running && s.residual > s.ceiling) s.phase = diverged;
  return s.phase == running;
}

HETSOLVE_ANYWHERE inline bool end_iteration(State& s, double squared_norm) {
  const bool goes_on = check_residual(s, squared_norm);
  s.history[++s.iterations % max_batch] = s.residual;
  return goes_on;
}

// CG and BiCGStab write each iterate where the best one is not, which keeps it without a copy.
HETSOLVE_ANYWHERE inline void move_iterate(const Frame& f, const State& s, int i, double step) {
  f.iterate(!s.best)[i] = f.iterate(s.current)[i] + step * s.unscale;
}

HETSOLVE_ANYWHERE inline bool end_move(State& s, double squared_norm) {
  const bool goes_on = end_iteration(s, squared_norm);
  s.current = !s.best;
  if (s.residual < s.best_residual) {
    s.best_residual = s.residual;
    s.best = s.current;
  }
  return goes_on;
}

// ---- Ghosts ----

struct Pack : Step {
  static constexpr unsigned reads = slots(picks, ghosted), writes = slots(parcel);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double, double*) {
    f[parcel][i] = f[ghosted][f.integers(picks)[i]];
  }
};

struct Unpack : Step {
  static constexpr unsigned reads = slots(parcel), writes = slots(ghosted);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double, double*) {
    f[ghosted][f.offset + i] = f[parcel][i];
  }
};

// ---- Starting, and restarting, from the true residual ----

struct CopyGuess : Step {
  static constexpr unsigned reads = slots(x, spare), writes = slots(y);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double*) {
    f[y][i] = f.iterate(s.current)[i];
  }
};

struct Restart : Step {
  static constexpr unsigned reads = slots(b, jacobi), writes = slots(r, r0, p, v);
  static constexpr Slot multiplies = y;
  static constexpr int sums = 4;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double ax, double* sum) {
    const double scaled_b = s.scale * f[b][i];
    const double residual = s.scale * (f[b][i] - ax);
    sum[0] += scaled_b * scaled_b;
    sum[1] += residual * residual + 0 * f[y][i];  // a NaN in x counts even if its column is empty
    add_term(sum + 2, residual * residual * (s.cg ? f[jacobi][i] : 1));
    f[r][i] = f[r0][i] = residual;
    f[p][i] = f[v][i] = 0;
  }
  HETSOLVE_ANYWHERE static void update(const Frame&, State& s, const double* sum) {
    s.b_norm = sqrt(sum[0]);
    s.rho = sum[2];
    s.beta = s.omega = 0;
    s.inverse_norm = sum[1] > 0 ? 1 / sqrt(sum[1]) : 0;
    s.again = false;
    if (check_residual(s, sum[1])) check_divisor(s, sum + 2);
    if (s.iterations == 0) s.ceiling = max_growth * fmax(s.residual, 1.0);
    if (s.best == s.current || s.residual < s.best_residual) {
      s.best_residual = s.residual;
      s.best = s.current;
    }
    s.improved = s.residual < s.kept_residual;
    if (s.improved) s.kept_residual = s.residual;
  }
};

// An estimated residual can be far from the truth, so the best iterate seen at a restart is copied.
struct Keep : Step {
  static constexpr unsigned reads = slots(y), writes = slots(kept);
  HETSOLVE_ANYWHERE static bool active(const Frame&, const State& s) { return s.improved; }
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double, double*) {
    f[kept][i] = f[y][i];
  }
};

struct Deliver : Step {
  static constexpr unsigned reads = slots(kept), writes = slots(x);
  HETSOLVE_ANYWHERE static bool active(const Frame&, const State& s) {
    return s.kept_residual <= DBL_MAX;
  }
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double, double*) {
    f[x][i] = f[kept][i];
  }
};

// ---- Incomplete factors ----

// Solve L U target = source. Its rows depend on each other, so it has a sweep of its own.
struct Precondition : Step {
  static constexpr unsigned reads =
      slots(factor_start, factor_columns, factor_values, pivots, schedule, source);
  static constexpr unsigned writes = slots(target);

  HETSOLVE_ANYWHERE static double less_known(const Frame& f, unsigned stored, double value) {
    const Offset* const start = f.offsets(factor_start) + stored;
    for (Offset entry = start[0]; entry < start[1]; ++entry) {
      value -= f[factor_values][entry] * f[target][f.integers(factor_columns)[entry]];
    }
    return value;
  }
  HETSOLVE_ANYWHERE static void forward(const Frame& f, int i) {
    f[target][i] = less_known(f, i, f[source][f.integers(schedule)[i]]);
  }
  HETSOLVE_ANYWHERE static void backward(const Frame& f, int i) {
    f[target][i] = less_known(f, 2U * f.rows - 1 - i, f[target][i] * f[pivots][i]);
  }
};

// ---- CG ----

// With factors, z = r / M comes too late for CgAdvance to take r z along.
struct CgWeigh : Step {
  static constexpr unsigned reads = slots(r, z), writes = 0;
  static constexpr int sums = 2;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double, double* sum) {
    add_term(sum, f[r][i] * f[z][i]);
  }
  HETSOLVE_ANYWHERE static void update(const Frame&, State& s, const double* sum) {
    if (!check_divisor(s, sum)) return;
    s.beta = sum[0] / s.rho;
    s.rho = sum[0];
  }
};

struct CgDirection : Step {
  static constexpr unsigned reads = slots(target, jacobi), writes = slots(p);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double*) {
    f[p][i] = f[jacobi][i] * f[target][i] + s.beta * f[p][i];
  }
};

struct CgProduct : Step {
  static constexpr unsigned reads = 0, writes = slots(v);
  static constexpr Slot multiplies = p;
  static constexpr int sums = 2;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double ap, double* sum) {
    add_term(sum, f[p][i] * ap);
    f[v][i] = ap;
  }
  HETSOLVE_ANYWHERE static void update(const Frame&, State& s, const double* sum) {
    if (check_divisor(s, sum)) s.alpha = s.rho / sum[0];
  }
};

struct CgAdvance : Step {
  static constexpr unsigned reads = slots(p, v, jacobi), writes = slots(x, spare, r);
  static constexpr int sums = 3;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double* sum) {
    const double residual = f[r][i] - s.alpha * f[v][i];
    sum[0] += residual * residual;
    add_term(sum + 1, residual * residual * f[jacobi][i]);
    move_iterate(f, s, i, s.alpha * f[p][i]);
    f[r][i] = residual;
  }
  HETSOLVE_ANYWHERE static void update(const Frame& f, State& s, const double* sum) {
    if (end_move(s, sum[0]) && !s.factored) CgWeigh::update(f, s, sum + 1);
  }
};

// ---- BiCGStab, preconditioned from the right, so that r is the residual of Ax = b itself ----

struct BicgDirection : Step {
  static constexpr unsigned reads = slots(r, v, jacobi), writes = slots(p, y);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double*) {
    const double direction = f[r][i] + s.beta * (f[p][i] - s.omega * f[v][i]);
    f[y][i] = f[jacobi][i] * direction;
    f[p][i] = direction;
  }
};

struct BicgFirstProduct : Step {
  static constexpr unsigned reads = slots(r0), writes = slots(v);
  static constexpr Slot multiplies = y;
  static constexpr int sums = 2;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double ay, double* sum) {
    add_term(sum, f[r0][i] * ay);
    f[v][i] = ay;
  }
  HETSOLVE_ANYWHERE static void update(const Frame& f, State& s, const double* sum) {
    CgProduct::update(f, s, sum);
  }
};

struct BicgHalfway : Step {
  static constexpr unsigned reads = slots(v, jacobi), writes = slots(r, z);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double*) {
    const double residual = f[r][i] - s.alpha * f[v][i];
    f[z][i] = f[jacobi][i] * residual;
    f[r][i] = residual;
  }
};

struct BicgSecondProduct : Step {
  static constexpr unsigned reads = slots(r), writes = slots(t);
  static constexpr Slot multiplies = z;
  static constexpr int sums = 2;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double az, double* sum) {
    sum[0] += az * f[r][i];
    sum[1] += az * az;
    f[t][i] = az;
  }
  HETSOLVE_ANYWHERE static void update(const Frame&, State& s, const double* sum) {
    // t is zero when the first half of the iteration has already solved the system.
    if (check_finite(s, sum[1])) s.omega = sum[1] > 0 ? sum[0] / sum[1] : 0;
  }
};

struct BicgAdvance : Step {
  static constexpr unsigned reads = slots(y, z, t, r0), writes = slots(x, spare, r);
  static constexpr int sums = 3;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double* sum) {
    const double residual = f[r][i] - s.omega * f[t][i];
    sum[0] += residual * residual;
    add_term(sum + 1, f[r0][i] * residual);
    move_iterate(f, s, i, s.alpha * f[y][i] + s.omega * f[z][i]);
    f[r][i] = residual;
  }
  HETSOLVE_ANYWHERE static void update(const Frame&, State& s, const double* sum) {
    if (!end_move(s, sum[0]) || !check_divisor(s, sum + 1)) return;
    if (s.omega == 0) {
      s.phase = broken_down;
      return;
    }
    s.beta = (sum[1] / s.rho) * (s.alpha / s.omega);
    s.rho = sum[1];
  }
};

}  // namespace hetsolve
