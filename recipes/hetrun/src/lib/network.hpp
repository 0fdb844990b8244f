// Messages between ranks. A build has either network_mpi.cpp or network_none.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "error.hpp"

namespace hetrun {

struct Message {
  enum class Kind : std::uint8_t { send, receive, allreduce };

  Kind kind = Kind::send;
  int peer = 0;
  int tag = 0;
  hetrun_reduction reduction = HETRUN_SUM;
};

struct Placement {
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;  // among the ranks on this machine
  int local_ranks = 1;
};

// A message under way.
class Transfer {
 public:
  virtual ~Transfer() = default;
  // Whether it is complete. Throws if it failed.
  virtual bool test() = 0;
};

// Used by one thread at a time.
class Network {
 public:
  virtual ~Network() = default;
  virtual std::unique_ptr<Transfer> start(const Message& message, void* memory,
                                          std::size_t bytes) = 0;
};

// Join the ranks of a communicator, given as a Fortran handle, or with null all ranks, and fill in
// `placement`. Returns null in a build without MPI.
std::unique_ptr<Network> open_network(const int* communicator, Placement& placement);

// The MPI implementation compiled in, or "none".
const char* network_name();

}  // namespace hetrun
