// The network layer on MPI's non-blocking calls.
#include <mpi.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "network.hpp"

#define HETRUN_QUOTE(text) #text
#define HETRUN_DOTTED(x, y, z) HETRUN_QUOTE(x) "." HETRUN_QUOTE(y) "." HETRUN_QUOTE(z)

namespace hetrun {
namespace {

std::atomic<int> open_networks{0};

void check_mpi(int result, const char* action) {
  if (result == MPI_SUCCESS) return;
  int error_class = result;
  MPI_Error_class(result, &error_class);
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(error_class, text.data(), &length);
  throw Error(HETRUN_ERROR_MPI, std::string(action) + ": " + text.data());
}

bool finalized() {
  int flag = 0;
  MPI_Finalized(&flag);
  return flag != 0;
}

// A process that exits with a runtime open is giving up. Finalising would make it wait for ranks
// that are waiting for it; without that, the launcher ends the job.
void finalize_at_exit() {
  if (open_networks == 0 && !finalized()) MPI_Finalize();
}

// MPI starts once in a process, so it has to outlive each runtime.
void initialize_mpi() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  require(!finalized(), "MPI is already finalised", HETRUN_ERROR_MPI);
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized != 0) return;
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "MPI_Init_thread");
  // Some implementations report a failed request here rather than to its own communicator.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  std::atexit(finalize_at_exit);
}

MPI_Comm from_fortran(int handle) {
  require(!finalized(), "MPI is already finalised", HETRUN_ERROR_MPI);
  int initialized = 0;
  MPI_Initialized(&initialized);
  require(initialized != 0,
          "MPI is not initialised: call MPI_Init first, in the MPI that hetrun was built with",
          HETRUN_ERROR_MPI);
  MPI_Comm given = MPI_Comm_f2c(handle);
  require(given != MPI_COMM_NULL && given != MPI_Comm{}, "the communicator is null or not valid");
  int between_groups = 0;
  check_mpi(MPI_Comm_test_inter(given, &between_groups), "MPI_Comm_test_inter");
  require(between_groups == 0, "the communicator is an intercommunicator");
  return given;
}

// Ranks outside a communicator need cores and GPUs too. They cannot be asked, but the launchers of
// Open MPI and MPICH say how many there are.
void ask_launcher(Placement& placement) {
#ifdef OPEN_MPI
  const char* const rank = std::getenv("OMPI_COMM_WORLD_LOCAL_RANK");
  const char* const ranks = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
#else
  const char* const rank = std::getenv("MPI_LOCALRANKID");
  const char* const ranks = std::getenv("MPI_LOCALNRANKS");
#endif
  if (rank == nullptr || ranks == nullptr) return;
  const auto number = [](const char* text) {
    return static_cast<int>(std::strtol(text, nullptr, 10));
  };
  if (number(rank) < 0 || number(rank) >= number(ranks)) return;
  placement.local_rank = number(rank);
  placement.local_ranks = number(ranks);
}

MPI_Op operation(hetrun_reduction reduction) {
  if (reduction == HETRUN_SUM) return MPI_SUM;
  return reduction == HETRUN_MIN ? MPI_MIN : MPI_MAX;
}

class MpiTransfer final : public Transfer {
 public:
  MpiTransfer(MPI_Comm world, const Message& message, void* memory, int bytes)
      : message_(message), bytes_(bytes) {
    if (message.kind == Message::Kind::send) {
      check_mpi(MPI_Isend(memory, bytes, MPI_BYTE, message.peer, message.tag, world, &request_),
                "MPI_Isend");
    } else if (message.kind == Message::Kind::receive) {
      check_mpi(MPI_Irecv(memory, bytes, MPI_BYTE, message.peer, message.tag, world, &request_),
                "MPI_Irecv");
    } else {
      check_mpi(MPI_Iallreduce(MPI_IN_PLACE, memory, bytes / static_cast<int>(sizeof(double)),
                               MPI_DOUBLE, operation(message.reduction), world, &request_),
                "MPI_Iallreduce");
    }
  }

  bool test() override {
    int done = 0;
    MPI_Status status{};
    check_mpi(MPI_Test(&request_, &done, &status), "completing a message");
    if (done == 0 || message_.kind != Message::Kind::receive) return done != 0;
    int received = 0;
    MPI_Get_count(&status, MPI_BYTE, &received);
    if (received == bytes_) return true;
    throw Error(HETRUN_ERROR_MPI, "rank " + std::to_string(message_.peer) + " sent " +
                                      std::to_string(received) + " bytes to a handle of " +
                                      std::to_string(bytes_));
  }

 private:
  Message message_;
  int bytes_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

class MpiNetwork final : public Network {
 public:
  MpiNetwork(MPI_Comm given, Placement& placement) {
    // A communicator of our own keeps our messages apart from the program's.
    check_mpi(MPI_Comm_dup(given, &world_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world_, &placement.rank);
    MPI_Comm_size(world_, &placement.ranks);
    MPI_Comm machine = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
              "MPI_Comm_split_type");
    MPI_Comm_rank(machine, &placement.local_rank);
    MPI_Comm_size(machine, &placement.local_ranks);
    MPI_Comm_free(&machine);
    ++open_networks;
  }

  ~MpiNetwork() override {
    if (!finalized()) MPI_Comm_free(&world_);
    --open_networks;
  }

  std::unique_ptr<Transfer> start(const Message& message, void* memory,
                                  std::size_t bytes) override {
    require(!finalized(), "MPI is already finalised", HETRUN_ERROR_MPI);
    return std::make_unique<MpiTransfer>(world_, message, memory, static_cast<int>(bytes));
  }

 private:
  MPI_Comm world_ = MPI_COMM_NULL;
};

}  // namespace

std::unique_ptr<Network> open_network(const int* communicator, Placement& placement) {
  if (communicator == nullptr) {
    initialize_mpi();
    return std::make_unique<MpiNetwork>(MPI_COMM_WORLD, placement);
  }
  auto network = std::make_unique<MpiNetwork>(from_fortran(*communicator), placement);
  ask_launcher(placement);
  return network;
}

const char* network_name() {
#if defined(OPEN_MPI)
  return "Open MPI " HETRUN_DOTTED(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
#elif defined(I_MPI_VERSION)
  return "Intel MPI " I_MPI_VERSION;
#elif defined(MPICH_VERSION)
  return "MPICH " MPICH_VERSION;
#else
  return "MPI " HETRUN_DOTTED(MPI_VERSION, MPI_SUBVERSION, 0);
#endif
}

}  // namespace hetrun
