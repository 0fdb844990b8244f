// The steps as hetrun's CPU functions.
#pragma once

#include <algorithm>

#include "gmres.hpp"

namespace hetsolve {

// In basis.cpp. Rows `begin` to `end` of the basis, times the cycle's weights or its newest vector.
void combine_rows(const Frame& f, int begin, int end, double* combined);
void project_rows(const Frame& f, int begin, int end, double* sums, std::size_t spacing);

inline int first_row(const Frame& f, long long part) {
  return static_cast<int>(f.rows * part / f.parts);
}

inline double multiply_row(const Frame& f, const double* vector, int i) {
  const Offset* const start = f.offsets(row_start);
  double product = 0;
  for (Offset entry = start[i]; entry < start[i + 1]; ++entry) {
    product += f[values][entry] * vector[f.integers(columns)[entry]];
  }
  return product;
}

template <class S>
int sweep_on_cpu(const hetrun_context* context) {
  const Frame f(*context);
  const State s = f.scalars();
  if (!S::active(f, s)) return 0;
  const int end = first_row(f, context->part + 1);
  double sum[max_sums] = {};
  if constexpr (S::combines) {
    constexpr int tile = 1024;  // rows, which stay in the nearest cache
    double combined[tile];
    for (int begin = first_row(f, context->part), count = 0; begin < end; begin += count) {
      count = std::min(tile, end - begin);
      combine_rows(Frame(f), begin, begin + count, combined);  // a copy lets f stay in registers
      for (int i = 0; i < count; ++i) S::row(f, s, begin + i, combined[i], sum);
    }
  } else {
    for (int i = first_row(f, context->part); i < end; ++i) {
      double product = 0;
      if constexpr (S::multiplies != slot_count) product = multiply_row(f, f[S::multiplies], i);
      S::row(f, s, i, product, sum);
    }
  }
  for (int k = 0; k < S::sums; ++k) f[partials][k * max_parts + context->part] = sum[k];
  return 0;
}

template <>
inline int sweep_on_cpu<Project>(const hetrun_context* context) {
  const Frame f(*context);
  if (!Project::active(f, f.scalars())) return 0;
  const int part = context->part;
  project_rows(f, first_row(f, part), first_row(f, part + 1), f[partials] + part, max_parts);
  return 0;
}

template <>
inline int sweep_on_cpu<Precondition>(const hetrun_context* context) {
  const Frame f(*context);
  if (!Precondition::active(f, f.scalars())) return 0;
  for (int i = 0; i < f.rows; ++i) Precondition::forward(f, i);
  for (int i = f.rows - 1; i >= 0; --i) Precondition::backward(f, i);
  return 0;
}

template <class S>
int finish_on_cpu(const hetrun_context* context) {
  const Frame f(*context);
  if (!S::active(f, f.scalars())) return 0;
  double* const total = f[S::totalled];
  const int count = S::totalled == dots ? Project::count(f) : S::sums;
  for (int k = 0; f.fold && k < count; ++k) {
    total[k] = 0;
    for (int part = 0; part < f.parts; ++part) total[k] += f[partials][k * max_parts + part];
  }
  if (f.update) S::update(f, f.scalars(), total);
  return 0;
}

}  // namespace hetsolve
