// The runtime: it owns the handles and jobs, and the threads that run them.
#pragma once

#include <condition_variable>
#include <map>
#include <tuple>

#include "graph.hpp"

struct hetrun_runtime {
 public:
  hetrun_runtime(int threads, int flags, const int* communicator = nullptr);
  ~hetrun_runtime();

  hetrun_info info() const;
  hetrun_handle* add_handle(void* lent, std::size_t bytes);
  void remove_handle(hetrun_handle& handle);
  void* acquire(hetrun_handle& handle, hetrun_mode mode);
  void release(hetrun_handle& handle);
  void submit(const hetrun_task& task);
  void submit(hetrun_handle& handle, const hetrun::Message& message);
  // These two return a task's failure, and throw only if they cannot wait.
  hetrun::Failure wait();
  hetrun::Failure drain();

 private:
  using Job = hetrun::Job;
  using Lock = std::unique_lock<std::mutex>;

  // Ready tasks of one kind.
  struct Lane {
    hetrun::Queue<Job> ready;
    std::condition_variable wake;
  };

  // The graph, in runtime.cpp. The caller holds the mutex.
  Job& enqueue(std::list<Job>& staged);
  void grant(hetrun_handle& handle);
  void make_ready(Job& job);
  void finish(Job& job);
  void record(const hetrun::Failure& failure);
  void hold(Lock& lock, hetrun_handle& handle, hetrun_mode mode);
  void end_hold(hetrun_handle& handle);
  template <class Condition>
  void wait_until(Lock& lock, const Condition& done);

  // Execution, in workers.cpp.
  void start_workers();
  void stop_workers() noexcept;
  void work(Lane& lane);
  void run(Job& job, int part);
  void admit_messages();
  bool carry(Job& job, hetrun::Failure& failure);
  bool advance_messages(Lock& lock);

  hetrun::Placement placement_;
  std::unique_ptr<hetrun::Network> network_;
  std::string devices_;
  std::unique_ptr<hetrun::Device> device_;
  hetrun::Traffic traffic_;
  int threads_;

  std::mutex mutex_;
  std::list<hetrun_handle> handles_;
  std::list<Job> jobs_;
  std::size_t active_ = 0;  // tasks that are ready or running, and messages under way
  std::size_t holds_ = 0;   // holds that are granted
  hetrun::Failure failure_;
  std::condition_variable progress_;  // wakes threads in wait_until

  Lane cpu_;
  Lane cuda_;
  bool stopping_ = false;
  std::vector<std::thread> workers_;

  // MPI matches in the order of posting, so each (kind, peer, tag) starts in order of submission.
  std::map<std::tuple<hetrun::Message::Kind, int, int>, hetrun::Queue<Job>> channels_;
  hetrun::Queue<Job> under_way_;
  bool polling_ = false;  // a thread is in advance_messages
};

namespace hetrun {

// Whether this thread is a worker, and so inside a task.
bool in_task();

}  // namespace hetrun
