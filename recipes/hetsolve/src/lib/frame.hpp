// What the steps of a solve work on, on the CPU and the GPU alike.
//
// An iteration is a few steps. A step is one pass over the rows, which may also add up some sums;
// its `update` then turns them into the next scalars. The scalars stay where the vectors are.
#pragma once

#include <hetrun.h>

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define HETSOLVE_ANYWHERE __host__ __device__
#else
#define HETSOLVE_ANYWHERE
#endif

namespace hetsolve {

using Offset = std::int64_t;  // of an entry in a matrix

// The buffers of a solve. A vector that the matrix multiplies has the other ranks' entries, its
// ghosts, after its own.
enum Slot : unsigned char {
  row_start,  // the matrix
  columns,
  values,
  jacobi,        // 1 / diagonal, or ones under any other preconditioner
  factor_start,  // the incomplete factors, as Factors describes them
  factor_columns,
  factor_values,
  pivots,
  schedule,
  source,  // what the preconditioner is applied to
  target,  // and where the result goes
  basis,   // GMRES's vectors, side by side
  dots,    // the newest one times each
  cycle,   // GMRES's small arrays, as Cycle lays them out
  b,
  x,
  spare,  // x takes turns with it, so that the best iterate is not overwritten
  kept,   // the iterate with the lowest true residual
  r,      // the residual, times State::scale
  r0,     // BiCGStab's shadow residual
  p,      // the search direction
  v,      // A y in BiCGStab, A p in CG
  t,      // A z
  y,      // the preconditioned p; a copy of x at a restart
  z,      // the preconditioned r
  state,
  partials,  // each part's sums
  totals,
  picks,    // which entries a neighbour needs
  parcel,   // entries on their way to or from a neighbour
  ghosted,  // the vector whose entries those are
  slot_count
};

template <class... Slots>
constexpr unsigned slots(Slots... slot) {
  return (0U | ... | (1U << slot));
}

static_assert(slot_count < 32, "a set of slots is one unsigned");
constexpr unsigned all_slots = slots(slot_count) - 1;

// Once the phase leaves `running`, steps do nothing. So the host can queue iterations ahead.
enum Phase : unsigned char { running, within_tolerance, broken_down, diverged, not_a_number };

// The most iterations queued between two looks at the state. A look drains the GPU's queue.
constexpr int max_batch = 16;

// A residual that has grown by this much has left no digit of the first one.
constexpr double max_growth = 1e16;

struct State {
  double scale;  // a power of two that brings b near 1, so that squares stay in range
  double unscale;
  double tolerance;
  double b_norm;
  double residual;  // relative to b_norm
  double rho;
  double alpha;
  double beta;
  double omega;
  double ceiling;        // a residual above it has diverged
  double best_residual;  // of the iterate in `best`, as the method estimates it
  double kept_residual;
  double inverse_norm;        // GMRES: of the newest finished vector
  double length;              // GMRES: the new vector's squared norm before it is made orthogonal,
  double expected;            // and what Pythagoras says it should be afterwards
  double history[max_batch];  // the latest residuals, by iteration
  int iterations;
  bool current;   // whether the iterate is in `spare` rather than x
  bool best;      // the same for the best one
  bool improved;  // the restart found a lower true residual than any before
  bool again;     // GMRES: the new vector is not yet orthogonal enough
  bool cg;
  bool factored;
  Phase phase;
};

constexpr int max_sums = 4;
constexpr int max_parts = 4096;
constexpr int gpu_block = 256;

struct Launches;

// What a task is told. It receives the buffers in `used`, in the order of their slots.
struct Arguments {
  unsigned used;
  int rows;
  int parts;                 // CPU parts or GPU blocks, each of which leaves its own sums
  int offset;                // Unpack: where a neighbour's ghosts begin
  bool fold;                 // finishing a step: add up the partials into the totals
  bool update;               // finishing a step: update the state from the totals
  bool again;                // GMRES: this is the second pass
  bool compact;              // GMRES: this cycle stores its basis as floats
  int column;                // GMRES: the newest finished vector of the basis
  int restart;               // GMRES: the length of a cycle
  const Launches* launches;  // Precondition: on the host
};

// A task's arguments and buffers.
struct Frame : Arguments {
  explicit Frame(const hetrun_context& context)
      : Arguments(*static_cast<const Arguments*>(context.arguments)) {
    void* const* next = context.buffers;
    for (int slot = 0; slot < slot_count; ++slot) {
      if ((used >> slot & 1U) != 0) buffers[slot] = *next++;
    }
  }

  HETSOLVE_ANYWHERE double* operator[](Slot slot) const {
    return static_cast<double*>(buffers[slot]);
  }
  HETSOLVE_ANYWHERE const int* integers(Slot slot) const {
    return static_cast<const int*>(buffers[slot]);
  }
  HETSOLVE_ANYWHERE const Offset* offsets(Slot slot) const {
    return static_cast<const Offset*>(buffers[slot]);
  }
  HETSOLVE_ANYWHERE double* iterate(bool in_spare) const {
    return in_spare ? (*this)[spare] : (*this)[x];
  }
  HETSOLVE_ANYWHERE State& scalars() const { return *static_cast<State*>(buffers[state]); }

  void* buffers[slot_count] = {};
};

// A step's `row` gets row i of the matrix times the vector `multiplies`, if it names one. If it
// `combines`, it gets row i of GMRES's basis times the cycle's weights.
struct Step {
  static constexpr Slot multiplies = slot_count;
  static constexpr bool combines = false;
  static constexpr int sums = 0;
  static constexpr Slot totalled = totals;  // where the sums go
  static constexpr unsigned updates = 0;    // what `update` writes besides the state
  HETSOLVE_ANYWHERE static bool active(const Frame&, const State& s) { return s.phase == running; }
};

// A step's two tasks on the GPU, in kernels.cu. Their CPU forms are in on_cpu.hpp.
template <class S>
struct OnGpu {
  static int sweep(const hetrun_context* context);
  static int finish(const hetrun_context* context);
};

}  // namespace hetsolve
