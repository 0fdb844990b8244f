// Building the graph, and waiting for it.
#include "runtime.hpp"

#include <sched.h>

#include <cstring>
#include <utility>

using hetrun::attempt;
using hetrun::Failure;
using hetrun::Message;
using hetrun::require;

namespace {

// The cores that this process may use, but no more than its share of the machine.
int default_threads(int local_ranks) {
  int cores = static_cast<int>(std::thread::hardware_concurrency()) / local_ranks;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = std::min(cores, CPU_COUNT(&allowed));
  }
#endif
  return std::max(cores, 1);
}

void require_outside_task() {
  require(!hetrun::in_task(), "a task cannot wait for other tasks", HETRUN_ERROR_STATE);
}

}  // namespace

hetrun_runtime::hetrun_runtime(int threads, int flags, const int* communicator)
    : threads_(threads) {
  if ((flags & HETRUN_DISTRIBUTED) != 0) network_ = hetrun::open_network(communicator, placement_);
  if ((flags & HETRUN_CPU_ONLY) != 0) {
    devices_ = "no GPU: turned off";
  } else {
    device_ = hetrun::open_device(placement_.local_rank, devices_);
  }
  if (threads_ == 0) threads_ = default_threads(placement_.local_ranks);
  start_workers();
}

hetrun_runtime::~hetrun_runtime() { stop_workers(); }

hetrun_info hetrun_runtime::info() const {
  hetrun_info info{};
  info.threads = threads_;
  info.gpu = device_ ? device_->index() : -1;
  info.rank = placement_.rank;
  info.ranks = placement_.ranks;
  info.devices = devices_.c_str();
  info.uploads = traffic_.uploads;
  info.downloads = traffic_.downloads;
  return info;
}

// ---- The graph ----

// Jobs are built in a list of their own and spliced in, so a failed allocation changes nothing.
hetrun::Job& hetrun_runtime::enqueue(std::list<Job>& staged) {
  Job& job = staged.front();
  job.position = staged.begin();
  jobs_.splice(jobs_.end(), staged);
  job.ungranted = job.uses.size();
  if (job.uses.empty()) make_ready(job);
  for (hetrun::Use& use : job.uses) {
    use.handle->waiting.push(use);
    grant(*use.handle);
  }
  return job;
}

void hetrun_runtime::grant(hetrun_handle& handle) {
  while (const hetrun::Use* const use = handle.grant()) {
    Job& job = *use->job;
    if (job.kind == Job::Kind::abandoned) {
      --handle.users;
      jobs_.erase(job.position);
    } else if (--job.ungranted == 0) {
      make_ready(job);
    }
  }
}

void hetrun_runtime::make_ready(Job& job) {
  if (job.kind == Job::Kind::hold || job.kind == Job::Kind::message) {
    if (job.kind == Job::Kind::hold) ++holds_;
    progress_.notify_all();  // a waiting thread takes it from here
    return;
  }
  Lane& lane = job.kind == Job::Kind::cuda ? cuda_ : cpu_;
  ++active_;
  lane.ready.push(job);
  for (int part = 0; part < std::min(job.parts, threads_); ++part) lane.wake.notify_one();
}

void hetrun_runtime::finish(Job& job) {
  --(job.kind == Job::Kind::hold ? holds_ : active_);
  for (const hetrun::Use& use : job.uses) {
    --use.handle->users;
    grant(*use.handle);
  }
  jobs_.erase(job.position);
  if (active_ == 0) progress_.notify_all();
}

void hetrun_runtime::record(const Failure& failure) {
  if (failure && !failure_) failure_ = failure;
}

void hetrun_runtime::submit(const hetrun_task& task) {
  std::list<Job> staged(1);
  Job& job = staged.front();
  const bool on_gpu = device_ && task.cuda != nullptr;
  job.kind = on_gpu ? Job::Kind::cuda : Job::Kind::cpu;
  job.function = on_gpu ? task.cuda : task.cpu;
  job.parts = on_gpu ? 1 : std::max(task.parts, 1);
  job.name = task.name != nullptr ? task.name : "unnamed";
  if (task.argument_bytes > 0) {
    job.arguments.resize(task.argument_bytes / sizeof(std::max_align_t) + 1);
    std::memcpy(job.arguments.data(), task.arguments, task.argument_bytes);
  }
  for (int i = 0; i < task.access_count; ++i) {
    job.use(task.accesses[i].handle, task.accesses[i].mode);
  }
  const Lock lock(mutex_);
  enqueue(staged);
}

void hetrun_runtime::submit(hetrun_handle& handle, const Message& message) {
  handle.buffer.host_memory();  // running out of memory later would leave the peer waiting
  std::list<Job> staged(1);
  Job& job = staged.front();
  job.kind = Job::Kind::message;
  job.message = message;
  job.use(&handle, message.kind == Message::Kind::send      ? HETRUN_READ
                   : message.kind == Message::Kind::receive ? HETRUN_WRITE
                                                            : HETRUN_READ_WRITE);
  const Lock lock(mutex_);
  channels_[{message.kind, message.peer, message.tag}].push(job);
  enqueue(staged);
}

// ---- Waiting ----

// Carries messages meanwhile. Throws rather than wait for a handle that this very thread holds.
template <class Condition>
void hetrun_runtime::wait_until(Lock& lock, const Condition& done) {
  const auto held_here = [](const Job& job) {
    return job.kind == Job::Kind::hold && job.ungranted == 0 &&
           job.holder == std::this_thread::get_id();
  };
  while (!done()) {
    if (advance_messages(lock)) continue;
    if (active_ == 0) {
      const auto mine = std::count_if(jobs_.begin(), jobs_.end(), held_here);
      require(static_cast<std::size_t>(mine) < holds_,
              "this wait would never end: release the acquired handles first", HETRUN_ERROR_STATE);
    }
    progress_.wait(lock);
  }
}

Failure hetrun_runtime::wait() {
  require_outside_task();
  Lock lock(mutex_);
  wait_until(lock, [this] { return jobs_.empty(); });
  const Failure failure = std::exchange(failure_, Failure());
  lock.unlock();
  const Failure on_gpu = device_ ? attempt([this] { device_->synchronize(); }) : Failure();
  return failure ? failure : on_gpu;
}

Failure hetrun_runtime::drain() {
  const Failure failure = wait();
  const Lock lock(mutex_);
  record(failure);
  for (hetrun_handle& handle : handles_) record(attempt([&] { handle.buffer.write_back(); }));
  return failure_;
}

void hetrun_runtime::hold(Lock& lock, hetrun_handle& handle, hetrun_mode mode) {
  require_outside_task();
  require(handle.hold == nullptr, "the handle is already acquired", HETRUN_ERROR_STATE);
  std::list<Job> staged(1);
  staged.front().kind = Job::Kind::hold;
  staged.front().holder = std::this_thread::get_id();
  staged.front().use(&handle, mode);
  Job& job = enqueue(staged);
  handle.hold = &job;
  try {
    wait_until(lock, [&job] { return job.ungranted == 0; });
  } catch (...) {
    job.kind = Job::Kind::abandoned;
    handle.hold = nullptr;
    throw;
  }
}

void hetrun_runtime::end_hold(hetrun_handle& handle) {
  finish(*std::exchange(handle.hold, nullptr));
}

void* hetrun_runtime::acquire(hetrun_handle& handle, hetrun_mode mode) {
  Lock lock(mutex_);
  hold(lock, handle, mode);
  Failure failure = failure_;
  lock.unlock();
  void* memory = nullptr;
  if (!failure) failure = attempt([&] { memory = handle.buffer.on_host(mode); });
  if (failure) release(handle);
  failure.raise();
  return memory;
}

void hetrun_runtime::release(hetrun_handle& handle) {
  const Lock lock(mutex_);
  require(handle.hold != nullptr && handle.hold->ungranted == 0, "the handle is not acquired",
          HETRUN_ERROR_STATE);
  end_hold(handle);
}

// ---- Handles ----

hetrun_handle* hetrun_runtime::add_handle(void* lent, std::size_t bytes) {
  const Lock lock(mutex_);
  hetrun_handle& handle = handles_.emplace_front(*this, lent, bytes, device_.get(), traffic_);
  handle.position = handles_.begin();
  return &handle;
}

void hetrun_runtime::remove_handle(hetrun_handle& handle) {
  std::list<hetrun_handle> removed;  // freed outside the lock, since that may wait for the GPU
  Lock lock(mutex_);
  hold(lock, handle, HETRUN_READ_WRITE);
  end_hold(handle);
  removed.splice(removed.begin(), handles_, handle.position);
  const Failure failure = failure_;
  lock.unlock();
  handle.buffer.write_back();
  failure.raise();
}
