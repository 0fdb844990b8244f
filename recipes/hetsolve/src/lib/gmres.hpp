// The steps of restarted GMRES, preconditioned from the right.
//
// The basis is made orthogonal by classical Gram-Schmidt, which reads it twice in an iteration.
// Its vectors are not normalised: their lengths are kept beside them, which saves a pass.
#pragma once

#include "steps.hpp"

namespace hetsolve {

// A multiple of a warp's load, so that each vector starts where one does.
HETSOLVE_ANYWHERE inline std::size_t basis_stride(int rows) {
  return (static_cast<std::size_t>(rows) + 31) / 32 * 32;
}

template <class Stored>
HETSOLVE_ANYWHERE Stored* basis_vector(const Frame& f, int k) {
  return static_cast<Stored*>(f.buffers[basis]) + k * basis_stride(f.rows);
}

HETSOLVE_ANYWHERE inline double from_basis(const Frame& f, int k, int i) {
  return f.compact ? basis_vector<float>(f, k)[i] : basis_vector<double>(f, k)[i];
}

// Returns the value as it was stored.
HETSOLVE_ANYWHERE inline double to_basis(const Frame& f, int k, int i, double value) {
  if (f.compact) return basis_vector<float>(f, k)[i] = static_cast<float>(value);
  return basis_vector<double>(f, k)[i] = value;
}

// Of the newest finished vector. The first is normalised, which keeps it in a float's range.
HETSOLVE_ANYWHERE inline double inverse_norm(const Frame& f, const State& s) {
  return f.column == 0 ? 1 : s.inverse_norm;
}

// The small arrays of one cycle, in the buffer `cycle`.
struct Cycle {
  HETSOLVE_ANYWHERE Cycle(double* memory, int restart)
      : length(restart + 1),
        weights(memory),
        inverse_norms(weights + length),
        cosines(inverse_norms + length),
        sines(cosines + length),
        goal(sines + length) {}
  HETSOLVE_ANYWHERE explicit Cycle(const Frame& f) : Cycle(f[cycle], f.restart) {}

  static std::size_t size(std::size_t restart) { return (restart + 1) * (restart + 5); }
  // Of the Hessenberg matrix, which the rotations make triangular.
  HETSOLVE_ANYWHERE double* column(int j) const { return goal + length * (j + 1); }

  // Set the weights for which the first `count` vectors leave the least residual.
  void minimise(int count) const {
    for (int j = count - 1; j >= 0; --j) {
      const double weight = goal[j] / column(j)[j];
      for (int k = 0; k < j; ++k) goal[k] -= weight * column(j)[k];
      weights[j] = weight * inverse_norms[j];
    }
  }

  std::size_t length;
  double* weights;
  double* inverse_norms;
  double* cosines;
  double* sines;
  double* goal;  // the first residual, rotated
};

struct GmresBegin : Step {
  static constexpr unsigned reads = slots(r, jacobi), writes = slots(basis, y);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double*) {
    const double scale = f[jacobi][i];
    f[y][i] = scale * to_basis(f, 0, i, f[r][i] * s.inverse_norm);
  }
};

struct GmresProduct : Step {
  static constexpr unsigned reads = 0, writes = slots(basis);
  static constexpr Slot multiplies = target;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double az, double*) {
    to_basis(f, f.column + 1, i, az * inverse_norm(f, s));
  }
};

// The second pass of Gram-Schmidt is always queued, and does nothing unless the first asks for it.
struct GramSchmidt : Step {
  static constexpr int sums = 1;
  static constexpr unsigned updates = slots(cycle);
  HETSOLVE_ANYWHERE static bool active(const Frame& f, const State& s) {
    return s.phase == running && f.again == s.again;
  }
};

// The newest vector times each of the basis, and times itself. It has a sweep of its own.
struct Project : GramSchmidt {
  static constexpr unsigned reads = slots(basis), writes = 0;
  static constexpr Slot totalled = dots;
  HETSOLVE_ANYWHERE static int count(const Frame& f) { return f.column + 2; }
  HETSOLVE_ANYWHERE static void update(const Frame& f, State& s, const double* sum) {
    const Cycle c(f);
    double* const h = c.column(f.column);
    double expected = sum[f.column + 1];
    c.inverse_norms[f.column] = inverse_norm(f, s);
    if (!f.again) s.length = expected;
    for (int k = 0; k <= f.column; ++k) {
      const double inverse = c.inverse_norms[k];
      const double part = sum[k] * inverse;
      h[k] = f.again ? h[k] + part : part;
      c.weights[k] = part * inverse;
      expected -= part * part;
    }
    s.expected = expected;
    check_finite(s, expected);
  }
};

struct Orthogonalise : GramSchmidt {
  static constexpr unsigned reads = slots(cycle, jacobi), writes = slots(basis, y);
  static constexpr bool combines = true;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double old, double* sum) {
    const double scale = f[jacobi][i];
    const double rest = to_basis(f, f.column + 1, i, from_basis(f, f.column + 1, i) - old);
    sum[0] += rest * rest;
    f[y][i] = scale * rest;
  }
  HETSOLVE_ANYWHERE static void update(const Frame& f, State& s, const double* sum) {
    // Pythagoras' theorem holds only while the basis is orthogonal, so a mismatch says that it is
    // not.
    s.again = !f.again && fabs(sum[0] - s.expected) > (f.compact ? 1e-3 : 1e-6) * sum[0];
    if (!s.again) rotate(Cycle(f), f.column, s, sqrt(sum[0]));
  }

  // Givens rotations take column j into the triangle, and leave the residual's norm in the goal.
  HETSOLVE_ANYWHERE static void rotate(const Cycle& c, int j, State& s, double norm) {
    double* const h = c.column(j);
    double last = h[0];
    for (int k = 0; k < j; ++k) {
      const double next = h[k + 1];
      const double cosine = c.cosines[k];
      const double sine = c.sines[k];
      h[k] = cosine * last + sine * next;
      last = cosine * next - sine * last;
    }
    const double noise = DBL_EPSILON * sqrt(s.length);
    if (norm <= noise) norm = 0;  // the basis spans the solution
    h[j] = sqrt(last * last + norm * norm);
    if (h[j] <= noise) {
      s.phase = broken_down;
      return;
    }
    const double before = j == 0 ? sqrt(s.rho) : c.goal[j];
    c.cosines[j] = last / h[j];
    c.sines[j] = norm / h[j];
    c.goal[j] = c.cosines[j] * before;
    c.goal[j + 1] = -c.sines[j] * before;
    if (end_iteration(s, c.goal[j + 1] * c.goal[j + 1])) s.inverse_norm = 1 / norm;
  }
};

// ---- The end of a cycle ----

struct GmresCombine : Step {
  static constexpr unsigned reads = slots(basis, cycle, jacobi), writes = slots(y);
  static constexpr bool combines = true;
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State&, int i, double step, double*) {
    f[y][i] = f[jacobi][i] * step;
  }
};

struct GmresAdvance : Step {
  static constexpr unsigned reads = slots(target), writes = slots(x);
  HETSOLVE_ANYWHERE static void row(const Frame& f, const State& s, int i, double, double*) {
    f[x][i] += f[target][i] * s.unscale;
  }
};

}  // namespace hetsolve
