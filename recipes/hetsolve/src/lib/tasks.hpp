// Submitting the steps as hetrun tasks.
#pragma once

#include <type_traits>

#include "on_cpu.hpp"
#include "session.hpp"

namespace hetsolve {

// These have kernels of their own.
template <>
int OnGpu<Project>::sweep(const hetrun_context* context);
template <>
int OnGpu<Project>::finish(const hetrun_context* context);
template <>
int OnGpu<Precondition>::sweep(const hetrun_context* context);

// Submits steps on whichever handles are bound to their slots.
class Tasks {
 public:
  // With nothing to run in parallel, the calling thread takes each step itself: on a small matrix,
  // handing it to a worker would cost more than the step.
  Tasks(const Session& session, int rows)
      : session_(session),
        direct_(session.info().gpu < 0 && session.info().ranks == 1 &&
                (session.info().threads == 1 || parts_for(rows) == 1)) {}

  void bind(Slot slot, const Handle& handle) {
    bound_[slot] = handle.get();
    if (direct_ && handle) memory_[slot] = Acquired<void>(handle, HETRUN_READ_WRITE).get();
  }
  void alias(Slot slot, Slot other) {
    bound_[slot] = bound_[other];
    memory_[slot] = memory_[other];
  }

  template <class S>
  void submit(Arguments arguments) const {
    constexpr int most_parts = std::is_same_v<S, Precondition> ? 1
                               : std::is_same_v<S, Project>    ? max_parts / 4
                                                               : max_parts;
    arguments.parts = std::min(parts_for(arguments.rows), most_parts);
    unsigned reads = S::reads | slots(state);
    if (S::multiplies != slot_count) reads |= slots(row_start, columns, values, S::multiplies);
    hetrun_task task{"hetsolve", sweep_on_cpu<S>, nullptr, nullptr, 0, arguments.parts, nullptr, 0};
    if constexpr (HETSOLVE_WITH_CUDA != 0) task.cuda = OnGpu<S>::sweep;
    submit(task, arguments, reads, S::writes | (S::sums > 0 ? slots(partials) : 0));

    if constexpr (S::sums > 0) {
      task.parts = 1;
      task.cpu = finish_on_cpu<S>;
      if constexpr (HETSOLVE_WITH_CUDA != 0) task.cuda = OnGpu<S>::finish;
      finish(task, arguments, S::totalled, S::updates);
    }
  }

 private:
  // The number of threads plays no part, so it does not change the result.
  int parts_for(int rows) const {
    constexpr int rows_worth_a_thread = 16384;
    const int part_rows = session_.info().gpu >= 0 ? gpu_block : rows_worth_a_thread;
    return std::max((rows - 1) / part_rows + 1, 1);
  }

  // One task folds and updates, unless an all-reduce has to come between the two.
  void finish(const hetrun_task& task, Arguments arguments, Slot total, unsigned updates) const {
    arguments.fold = true;
    if (session_.info().ranks > 1) {
      submit(task, arguments, slots(partials, state), slots(total));
      check(hetrun_allreduce(bound_[total], HETRUN_SUM));
      arguments.fold = false;
    }
    arguments.update = true;
    submit(task, arguments, slots(partials), slots(total, state) | updates);
  }

  void submit(hetrun_task task, Arguments arguments, unsigned reads, unsigned writes) const {
    if (direct_) {
      arguments.used = all_slots;
      for (int part = 0; part < task.parts; ++part) {
        const hetrun_context context{memory_.data(), &arguments, part, task.parts, nullptr};
        task.cpu(&context);
      }
      return;
    }
    std::array<hetrun_access, slot_count> accesses{};
    arguments.used = reads | writes;
    for (int slot = 0; slot < slot_count; ++slot) {
      if ((arguments.used >> slot & 1U) == 0) continue;
      // Never HETRUN_WRITE alone: a step that does nothing must keep what was there.
      const hetrun_mode mode = (writes >> slot & 1U) != 0 ? HETRUN_READ_WRITE : HETRUN_READ;
      accesses[task.access_count++] = {bound_[slot], mode};
    }
    task.accesses = accesses.data();
    task.arguments = &arguments;
    task.argument_bytes = sizeof arguments;
    check(hetrun_submit(session_.runtime(), &task));
  }

  const Session& session_;
  bool direct_;
  std::array<hetrun_handle*, slot_count> bound_{};
  std::array<void*, slot_count> memory_{};
};

}  // namespace hetsolve
