// hetrun for C++: handles that free themselves, and errors that reach every rank.
#pragma once

#include <hetrun.h>
#include <hetsolve.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

namespace hetsolve {

struct Error : std::runtime_error {
  Error(hetsolve_status code, const std::string& message, bool on_another_rank = false)
      : runtime_error(message), status(code), elsewhere(on_another_rank) {}
  hetsolve_status status;
  bool elsewhere;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw Error(HETSOLVE_ERROR_ARGUMENT, message);
}

inline void check(hetrun_status status) {
  if (status == HETRUN_OK) return;
  throw Error(status == HETRUN_ERROR_ARGUMENT ? HETSOLVE_ERROR_ARGUMENT
              : status == HETRUN_ERROR_MEMORY ? HETSOLVE_ERROR_MEMORY
                                              : HETSOLVE_ERROR_RUNTIME,
              hetrun_last_error());
}

// Inside a catch block: the exception as an Error.
inline Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {HETSOLVE_ERROR_MEMORY, "out of memory"};
  } catch (const std::exception& error) {
    return {HETSOLVE_ERROR_RUNTIME, error.what()};
  }
}

struct Free {
  void operator()(hetrun_handle* handle) const { hetrun_unregister(handle); }
  void operator()(hetrun_runtime* runtime) const { hetrun_destroy(runtime); }
};
using Handle = std::unique_ptr<hetrun_handle, Free>;

// A handle's host copy, acquired for a scope.
template <class Value>
class Acquired {
 public:
  Acquired(const Handle& handle, hetrun_mode mode) : handle_(handle.get()) {
    check(hetrun_acquire(handle_, mode, &memory_));
  }
  Acquired(const Acquired&) = delete;
  Acquired& operator=(const Acquired&) = delete;
  ~Acquired() { hetrun_release(handle_); }

  Value* get() const { return static_cast<Value*>(memory_); }

 private:
  hetrun_handle* handle_;
  void* memory_ = nullptr;
};

class Session {
 public:
  // `communicator` is a Fortran handle, or null.
  Session(int threads, int flags, const int* communicator = nullptr) {
    require((flags & ~(HETSOLVE_CPU_ONLY | HETSOLVE_DISTRIBUTED)) == 0, "unknown flag");
    int hetrun_flags = 0;
    if (HETSOLVE_WITH_CUDA == 0 || (flags & HETSOLVE_CPU_ONLY) != 0) {
      hetrun_flags |= HETRUN_CPU_ONLY;
    }
    if (HETSOLVE_WITH_MPI != 0 && (flags & HETSOLVE_DISTRIBUTED) != 0) {
      hetrun_flags |= HETRUN_DISTRIBUTED;
    }
    if (HETSOLVE_WITH_MPI == 0 && communicator != nullptr) {
      throw Error(HETSOLVE_ERROR_RUNTIME,
                  "this build has no MPI: install a variant with the program's MPI");
    }
    hetrun_runtime* runtime = nullptr;
    check(communicator != nullptr
              ? hetrun_create_comm(threads, hetrun_flags, *communicator, &runtime)
              : hetrun_create(threads, hetrun_flags, &runtime));
    runtime_.reset(runtime);
    check(hetrun_get_info(runtime, &info_));
  }

  hetrun_runtime* runtime() const { return runtime_.get(); }
  const hetrun_info& info() const { return info_; }
  void wait() const { check(hetrun_wait(runtime())); }

  template <class Value>
  Handle lend(Value* memory, std::size_t count) const {
    hetrun_handle* handle = nullptr;
    check(hetrun_register(runtime(), memory, count * sizeof(Value), &handle));
    return Handle(handle);
  }

  template <class Value>
  Handle zeros(std::size_t count) const {
    return lend<Value>(nullptr, count);
  }

  template <class Values>
  Handle copy(const Values& values) const {
    using Value = typename Values::value_type;
    Handle handle = zeros<Value>(values.size());
    std::copy(values.begin(), values.end(), Acquired<Value>(handle, HETRUN_WRITE).get());
    return handle;
  }

  // Combine a container of doubles over the ranks, in place.
  template <class Doubles>
  void reduce(Doubles& values, hetrun_reduction reduction) const {
    if (info_.ranks == 1) return;
    const Handle handle = lend(values.data(), values.size());
    check(hetrun_allreduce(handle.get(), reduction));
    wait();
  }

  // Run `action` on every rank. If it throws on any, throw on all, so that none is left waiting.
  template <class Action>
  void together(const Action& action) const {
    try {
      action();
    } catch (const std::exception&) {
      const Error error = current_error();
      hetrun_wait(runtime());  // finish the messages already submitted, and clear any failure
      agree(&error);
    }
    agree(nullptr);
  }

 private:
  // Throw the error of the lowest rank that has one.
  void agree(const Error* own) const {
    constexpr int statuses = 16;  // a vote is one number, made of rank and status
    const int rank = own != nullptr ? info_.rank : info_.ranks;
    const int status = own != nullptr ? own->status : HETSOLVE_OK;
    std::array<double, 1> vote{static_cast<double>(rank * statuses + status)};
    reduce(vote, HETRUN_MIN);
    const int failed = static_cast<int>(vote[0]) / statuses;
    if (failed == info_.ranks) return;
    const auto agreed = static_cast<hetsolve_status>(static_cast<int>(vote[0]) % statuses);
    throw Error(agreed, own != nullptr ? own->what() : "rank " + std::to_string(failed) + " failed",
                failed != info_.rank);
  }

  std::unique_ptr<hetrun_runtime, Free> runtime_;
  hetrun_info info_{};
};

}  // namespace hetsolve
