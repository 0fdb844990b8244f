// The two products with GMRES's basis on the CPU, four vectors at a time.
#include "on_cpu.hpp"

// The loader picks the copy that the processor can run. Both give the same bits.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define HETSOLVE_ALSO_AVX __attribute__((target_clones("avx", "default")))
#else
#define HETSOLVE_ALSO_AVX
#endif

namespace hetsolve {
namespace {

constexpr int group = 4;
constexpr int lanes = 4;

template <class Stored>
HETSOLVE_ALSO_AVX void add_group(const Stored* const* vectors, const double* weights, int count,
                                 double* __restrict combined) {
  for (int i = 0; i < count; ++i) {
    combined[i] += (weights[0] * vectors[0][i] + weights[1] * vectors[1][i]) +
                   (weights[2] * vectors[2][i] + weights[3] * vectors[3][i]);
  }
}

template <class Stored>
HETSOLVE_ALSO_AVX void dot_group(const Stored* const* vectors, const Stored* other, int count,
                                 double* sums) {
  double partial[group][lanes] = {};
  int i = 0;
  for (; i + lanes <= count; i += lanes) {
    for (int k = 0; k < group; ++k) {
#pragma GCC unroll 1  // so that it becomes one vector instruction
      for (int lane = 0; lane < lanes; ++lane) {
        partial[k][lane] += vectors[k][i + lane] * double{other[i + lane]};
      }
    }
  }
  for (int k = 0; k < group; ++k) {
    sums[k] = (partial[k][0] + partial[k][1]) + (partial[k][2] + partial[k][3]);
    for (int rest = i; rest < count; ++rest) sums[k] += vectors[k][rest] * double{other[rest]};
  }
}

// A group that reaches past the last vector repeats it.
template <class Stored>
void combine_stored(const Frame& f, int begin, int end, double* combined) {
  std::fill_n(combined, end - begin, 0.0);
  for (int first = 0; first <= f.column; first += group) {
    const Stored* vectors[group];
    double weights[group];
    for (int k = 0; k < group; ++k) {
      vectors[k] = basis_vector<Stored>(f, std::min(first + k, f.column)) + begin;
      weights[k] = first + k <= f.column ? Cycle(f).weights[first + k] : 0;
    }
    add_group(vectors, weights, end - begin, combined);
  }
}

template <class Stored>
void project_stored(const Frame& f, int begin, int end, double* sums, std::size_t spacing) {
  const int newest = f.column + 1;
  for (int first = 0; first <= newest; first += group) {
    const Stored* vectors[group];
    double found[group];
    for (int k = 0; k < group; ++k)
      vectors[k] = basis_vector<Stored>(f, std::min(first + k, newest)) + begin;
    dot_group(vectors, basis_vector<Stored>(f, newest) + begin, end - begin, found);
    for (int k = 0; k < group && first + k <= newest; ++k) sums[(first + k) * spacing] = found[k];
  }
}

}  // namespace

void combine_rows(const Frame& f, int begin, int end, double* combined) {
  (f.compact ? combine_stored<float> : combine_stored<double>)(f, begin, end, combined);
}

void project_rows(const Frame& f, int begin, int end, double* sums, std::size_t spacing) {
  (f.compact ? project_stored<float> : project_stored<double>)(f, begin, end, sums, spacing);
}

}  // namespace hetsolve
