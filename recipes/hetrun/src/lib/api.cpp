// The C API: it checks arguments, and turns exceptions into statuses.
#include <climits>

#include "runtime.hpp"

namespace {

using hetrun::Message;
using hetrun::require;

constexpr int max_threads = 4096;
constexpr int max_tag = 32767;  // the least that MPI guarantees

thread_local hetrun::Failure last_failure;

template <class Action>
hetrun_status guarded(const Action& action) noexcept {
  const hetrun::Failure failure = hetrun::attempt(action);
  if (failure) last_failure = failure;
  return failure.status;
}

template <class Value>
Value& given(Value* pointer, const char* name) {
  if (pointer == nullptr) {
    throw hetrun::Error(HETRUN_ERROR_ARGUMENT, std::string(name) + " is NULL");
  }
  return *pointer;
}

void check_mode(int mode) {
  require(mode >= HETRUN_READ && mode <= HETRUN_READ_WRITE, "unknown access mode");
}

void check_task(const hetrun_runtime& runtime, const hetrun_task& task) {
  require(task.cpu != nullptr, "a task needs a CPU function");
  require(task.parts >= 0 && task.access_count >= 0, "a task's counts cannot be negative");
  require(task.accesses != nullptr || task.access_count == 0, "the task's accesses are NULL");
  require(task.arguments != nullptr || task.argument_bytes == 0, "the task's arguments are NULL");
  for (int i = 0; i < task.access_count; ++i) {
    require(&given(task.accesses[i].handle, "a handle").runtime == &runtime,
            "a handle belongs to another runtime");
    check_mode(task.accesses[i].mode);
  }
}

void submit_message(hetrun_handle& handle, const Message& message) {
  require(handle.buffer.bytes() <= INT_MAX, "a message must be under 2 GiB");
  handle.runtime.submit(handle, message);
}

hetrun_status exchange(hetrun_handle* handle, Message::Kind kind, int peer, int tag) {
  return guarded([&] {
    const hetrun_info info = given(handle, "handle").runtime.info();
    require(info.ranks > 1, "this runtime has one rank, so there is no peer");
    require(peer >= 0 && peer < info.ranks && peer != info.rank, "the peer must be another rank");
    require(tag >= 0 && tag <= max_tag, "a tag must be from 0 to 32767");
    submit_message(*handle, {kind, peer, tag, HETRUN_SUM});
  });
}

hetrun_status create(int threads, int flags, const int* communicator, hetrun_runtime** runtime) {
  return guarded([&] {
    given(runtime, "runtime") = nullptr;
    require(threads >= 0 && threads <= max_threads, "threads must be from 0 to 4096");
    require((flags & ~(HETRUN_CPU_ONLY | HETRUN_DISTRIBUTED)) == 0, "unknown flag");
    *runtime = new hetrun_runtime(threads, flags, communicator);
  });
}

}  // namespace

const char* hetrun_last_error(void) { return last_failure.message.data(); }

const hetrun_build* hetrun_build_info(void) {
  static const hetrun_build build{HETRUN_VERSION, HETRUN_COMPILER, HETRUN_CUDA_VERSION,
                                  HETRUN_CUDA_ARCHITECTURES, hetrun::network_name()};
  return &build;
}

hetrun_status hetrun_create(int threads, int flags, hetrun_runtime** runtime) {
  return create(threads, flags, nullptr, runtime);
}

hetrun_status hetrun_create_comm(int threads, int flags, int communicator,
                                 hetrun_runtime** runtime) {
  return create(threads, flags | HETRUN_DISTRIBUTED, &communicator, runtime);
}

hetrun_status hetrun_destroy(hetrun_runtime* runtime) {
  return guarded([&] {
    if (runtime == nullptr) return;
    const hetrun::Failure failure = runtime->drain();
    delete runtime;
    failure.raise();
  });
}

hetrun_status hetrun_get_info(const hetrun_runtime* runtime, hetrun_info* info) {
  return guarded([&] { given(info, "info") = given(runtime, "runtime").info(); });
}

hetrun_status hetrun_register(hetrun_runtime* runtime, void* memory, size_t bytes,
                              hetrun_handle** handle) {
  return guarded([&] {
    given(handle, "handle") = nullptr;
    *handle = given(runtime, "runtime").add_handle(memory, bytes);
  });
}

hetrun_status hetrun_unregister(hetrun_handle* handle) {
  return guarded([&] {
    if (handle != nullptr) handle->runtime.remove_handle(*handle);
  });
}

hetrun_status hetrun_acquire(hetrun_handle* handle, hetrun_mode mode, void** memory) {
  return guarded([&] {
    given(memory, "memory") = nullptr;
    check_mode(mode);
    *memory = given(handle, "handle").runtime.acquire(*handle, mode);
  });
}

hetrun_status hetrun_release(hetrun_handle* handle) {
  return guarded([&] { given(handle, "handle").runtime.release(*handle); });
}

hetrun_status hetrun_submit(hetrun_runtime* runtime, const hetrun_task* task) {
  return guarded([&] {
    check_task(given(runtime, "runtime"), given(task, "task"));
    runtime->submit(*task);
  });
}

hetrun_status hetrun_wait(hetrun_runtime* runtime) {
  return guarded([&] { given(runtime, "runtime").wait().raise(); });
}

hetrun_status hetrun_send(hetrun_handle* handle, int peer, int tag) {
  return exchange(handle, Message::Kind::send, peer, tag);
}

hetrun_status hetrun_receive(hetrun_handle* handle, int peer, int tag) {
  return exchange(handle, Message::Kind::receive, peer, tag);
}

hetrun_status hetrun_allreduce(hetrun_handle* handle, hetrun_reduction reduction) {
  return guarded([&] {
    require(reduction >= HETRUN_SUM && reduction <= HETRUN_MAX, "unknown reduction");
    require(given(handle, "handle").buffer.bytes() % sizeof(double) == 0,
            "an all-reduce needs a buffer of doubles");
    if (handle->runtime.info().ranks == 1) return;
    submit_message(*handle, {Message::Kind::allreduce, 0, 0, reduction});
  });
}
