// The steps as CUDA kernels. Sums are added in a fixed order, so results repeat exactly.
#include "gmres.hpp"
#include "launches.hpp"

namespace hetsolve {
namespace {

constexpr int warp = 32;
constexpr int loads_in_flight = 4;  // for each thread
constexpr int dots_in_group = 8;
constexpr int chunk = loads_in_flight * gpu_block;

// Leave the block's totals in thread 0.
template <int count>
__device__ void add_across_block(double* sum) {
  __shared__ double of_warp[count][gpu_block / warp];
  for (int k = 0; k < count; ++k) {
    for (int step = warp / 2; step > 0; step /= 2) sum[k] += __shfl_down_sync(~0U, sum[k], step);
    if (threadIdx.x % warp == 0) of_warp[k][threadIdx.x / warp] = sum[k];
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int k = 0; k < count; ++k) {
    for (int other = 1; other < gpu_block / warp; ++other) sum[k] += of_warp[k][other];
  }
}

__device__ int within_chunk(Offset place) {
  return place < 0 ? 0 : place > chunk ? chunk : static_cast<int>(place);
}

// Row `first + threadIdx.x` of the matrix times `vector`. The block reads its rows' entries as one
// run, which coalesces however long the rows are; each thread then adds up its own row's terms.
// The matrix is read once in a product, so it is marked to leave the cache first.
__device__ double multiply_rows(const Frame& f, const double* vector, unsigned first) {
  __shared__ double terms[chunk];
  const Offset* const start = f.offsets(row_start);
  const unsigned rows = f.rows;
  const Offset row_begin = start[min(first + threadIdx.x, rows)];
  const Offset row_end = start[min(first + threadIdx.x + 1, rows)];
  const Offset block_end = start[min(first + gpu_block, rows)];
  double product = 0;
  for (Offset begin = start[first]; begin < block_end; begin += chunk) {
    const unsigned last = within_chunk(block_end - begin) - 1;
    int column[loads_in_flight];
    double value[loads_in_flight];
#pragma unroll
    for (int k = 0; k < loads_in_flight; ++k) {
      const Offset entry = begin + min(k * gpu_block + threadIdx.x, last);
      column[k] = __ldcs(f.integers(columns) + entry);
      value[k] = __ldcs(f[values] + entry);
    }
#pragma unroll
    for (int k = 0; k < loads_in_flight; ++k) {
      terms[k * gpu_block + threadIdx.x] = value[k] * __ldg(vector + column[k]);
    }
    __syncthreads();
    const int end = within_chunk(row_end - begin);
    for (int term = within_chunk(row_begin - begin); term < end; ++term) product += terms[term];
    __syncthreads();
  }
  return product;
}

// Row i of the basis times the weights. The basis is far larger than the cache.
template <class Stored>
__device__ double combine_row(const Frame& f, unsigned i) {
  constexpr int group = 8;  // loads in flight
  const double* const weights = Cycle(f).weights;
  double total = 0;
  for (int first = 0; first <= f.column; first += group) {
    Stored loaded[group];
#pragma unroll
    for (int k = 0; k < group; ++k) {
      loaded[k] = first + k <= f.column ? __ldcs(basis_vector<Stored>(f, first + k) + i) : 0;
    }
#pragma unroll
    for (int k = 0; k < group; ++k) {
      if (first + k <= f.column) total += __ldg(weights + first + k) * loaded[k];
    }
  }
  return total;
}

template <class S>
__global__ void __launch_bounds__(gpu_block) sweep_kernel(const Frame f) {
  const State s = f.scalars();
  if (!S::active(f, s)) return;
  double sum[max_sums] = {};
  const unsigned rows = f.rows;
  for (unsigned first = blockIdx.x * gpu_block; first < rows; first += gridDim.x * gpu_block) {
    double product = 0;
    if constexpr (S::multiplies != slot_count) product = multiply_rows(f, f[S::multiplies], first);
    if (first + threadIdx.x >= rows) continue;
    if constexpr (S::combines) {
      const unsigned row = first + threadIdx.x;
      product = f.compact ? combine_row<float>(f, row) : combine_row<double>(f, row);
    }
    S::row(f, s, first + threadIdx.x, product, sum);
  }
  if constexpr (S::sums > 0) {
    add_across_block<S::sums>(sum);
    if (threadIdx.x != 0) return;
    for (int k = 0; k < S::sums; ++k) f[partials][k * max_parts + blockIdx.x] = sum[k];
  }
}

template <class S>
__global__ void __launch_bounds__(gpu_block) finish_kernel(const Frame f) {
  double sum[S::sums] = {};
  if (f.fold) {
    for (int part = static_cast<int>(threadIdx.x); part < f.parts; part += gpu_block) {
      for (int k = 0; k < S::sums; ++k) sum[k] += f[partials][k * max_parts + part];
    }
    add_across_block<S::sums>(sum);
  }
  if (threadIdx.x != 0) return;
  if (f.fold) {
    for (int k = 0; k < S::sums; ++k) f[totals][k] = sum[k];
  }
  if (f.update && S::active(f, f.scalars())) S::update(f, f.scalars(), f[totals]);
}

// A block takes the newest vector times a group of the basis, over its own share of the rows.
template <class Stored>
__global__ void __launch_bounds__(gpu_block) project_kernel(const Frame f) {
  if (!Project::active(f, f.scalars())) return;
  const int first = static_cast<int>(blockIdx.x) * dots_in_group;
  const int count = Project::count(f) - first;
  const Stored* const newest = basis_vector<Stored>(f, f.column + 1);
  const unsigned rows = f.rows;
  double sum[dots_in_group] = {};
  for (unsigned i = blockIdx.y * gpu_block + threadIdx.x; i < rows; i += gridDim.y * gpu_block) {
    Stored other[dots_in_group];
#pragma unroll
    for (int k = 0; k < dots_in_group; ++k) {
      other[k] = k < count ? __ldcs(basis_vector<Stored>(f, first + k) + i) : 0;
    }
    const double own = __ldg(newest + i);
#pragma unroll
    for (int k = 0; k < dots_in_group; ++k) sum[k] += own * other[k];
  }
  add_across_block<dots_in_group>(sum);
  if (threadIdx.x != 0) return;
#pragma unroll
  for (int k = 0; k < dots_in_group; ++k) {
    if (k < count) f[partials][(first + k) * max_parts + blockIdx.y] = sum[k];
  }
}

// A warp folds one dot product at a time.
__global__ void __launch_bounds__(wide_block) finish_project_kernel(const Frame f) {
  if (!Project::active(f, f.scalars())) return;
  const int thread = static_cast<int>(threadIdx.x);
  for (int k = thread / warp; f.fold && k < Project::count(f); k += wide_block / warp) {
    double sum = 0;
    for (int part = thread % warp; part < f.parts; part += warp) {
      sum += f[partials][k * max_parts + part];
    }
    for (int step = warp / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
    if (thread % warp == 0) f[dots][k] = sum;
  }
  __syncthreads();
  if (thread == 0 && f.update) Project::update(f, f.scalars(), f[dots]);
}

// Several levels share a launch only if it has one block, which can wait for itself.
__global__ void __launch_bounds__(wide_block)
    substitute_kernel(const Frame f, const Launch launch) {
  if (!Precondition::active(f, f.scalars())) return;
  const int* const order = f.integers(schedule) + (launch.backward ? 2LL : 1LL) * f.rows;
  const int* const level_start = f.integers(schedule) + 3LL * f.rows;
  for (Offset level = launch.first_level; level < launch.end_level; ++level) {
    const unsigned place = level_start[level] + blockIdx.x * blockDim.x + threadIdx.x;
    if (place < static_cast<unsigned>(level_start[level + 1])) {
      if (launch.backward) {
        Precondition::backward(f, order[place]);
      } else {
        Precondition::forward(f, order[place]);
      }
    }
    __syncthreads();
  }
}

cudaStream_t stream_of(const hetrun_context* context) {
  return static_cast<cudaStream_t>(context->stream);
}

}  // namespace

template <class S>
int OnGpu<S>::sweep(const hetrun_context* context) {
  const Frame f(*context);
  sweep_kernel<S><<<f.parts, gpu_block, 0, stream_of(context)>>>(f);
  return 0;
}

template <class S>
int OnGpu<S>::finish(const hetrun_context* context) {
  if constexpr (S::sums > 0) {
    const Frame f(*context);
    finish_kernel<S><<<1, gpu_block, 0, stream_of(context)>>>(f);
  }
  return 0;
}

template <>
int OnGpu<Project>::sweep(const hetrun_context* context) {
  const Frame f(*context);
  const dim3 blocks((Project::count(f) - 1) / dots_in_group + 1, f.parts);
  const auto kernel = f.compact ? project_kernel<float> : project_kernel<double>;
  kernel<<<blocks, gpu_block, 0, stream_of(context)>>>(f);
  return 0;
}

template <>
int OnGpu<Project>::finish(const hetrun_context* context) {
  finish_project_kernel<<<1, wide_block, 0, stream_of(context)>>>(Frame(*context));
  return 0;
}

template <>
int OnGpu<Precondition>::sweep(const hetrun_context* context) {
  const Frame f(*context);
  for (const Launch& launch : f.launches->list) {
    const int threads =
        launch.width > wide_block ? gpu_block : (launch.width + warp - 1) / warp * warp;
    substitute_kernel<<<(launch.width - 1) / threads + 1, threads, 0, stream_of(context)>>>(f,
                                                                                            launch);
  }
  return 0;
}

template struct OnGpu<Pack>;
template struct OnGpu<Unpack>;
template struct OnGpu<CopyGuess>;
template struct OnGpu<Restart>;
template struct OnGpu<Keep>;
template struct OnGpu<Deliver>;
template struct OnGpu<CgWeigh>;
template struct OnGpu<CgDirection>;
template struct OnGpu<CgProduct>;
template struct OnGpu<CgAdvance>;
template struct OnGpu<BicgDirection>;
template struct OnGpu<BicgFirstProduct>;
template struct OnGpu<BicgHalfway>;
template struct OnGpu<BicgSecondProduct>;
template struct OnGpu<BicgAdvance>;
template struct OnGpu<GmresBegin>;
template struct OnGpu<GmresProduct>;
template struct OnGpu<Orthogonalise>;
template struct OnGpu<GmresCombine>;
template struct OnGpu<GmresAdvance>;

}  // namespace hetsolve
