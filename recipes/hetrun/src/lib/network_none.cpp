// The network layer of a build without MPI.
#include "network.hpp"

namespace hetrun {

std::unique_ptr<Network> open_network(const int* communicator, Placement& /*placement*/) {
  require(communicator == nullptr,
          "this build has no MPI: install a variant with the program's MPI", HETRUN_ERROR_MPI);
  return nullptr;
}

const char* network_name() { return "none"; }

}  // namespace hetrun
