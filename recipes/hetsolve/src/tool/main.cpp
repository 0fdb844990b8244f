// The hetsolve command: solve a system from Matrix Market files, alone or under mpiexec.
#include <getopt.h>
#include <strings.h>

#include <climits>
#include <cmath>
#include <cstdlib>

#include "lines.hpp"
#include "market.hpp"
#include "session.hpp"

namespace hetsolve {
namespace {

constexpr const char* usage = R"(usage: hetsolve A.mtx [options]
Solve Ax = b, alone or under mpiexec. All files are in Matrix Market format. Those that are
read may be gzipped, or be a .tar.gz of the SuiteSparse collection.

  --rhs b.mtx            the right-hand side (default: all ones)
  --method bicgstab|cg|gmres
                         cg needs a symmetric definite matrix (default: bicgstab)
  --preconditioner jacobi|ilu|ic|none
                         ic needs a symmetric definite matrix (default: jacobi)
  --restart N            the iterations in a cycle of gmres (default: 30)
  --tol T                stop when |b - Ax| <= T |b| (default: 1e-8)
  --out x.mtx            write x, if the solve converged
  --keep-best            write the best x even if it did not
  --monitor              print the residual of each iteration
  --max-iterations N     (default: 10 times the order, but from 1000 to 100000)
  --threads N            CPU threads for each rank (default: its share of the cores)
  --cpu                  do not use a GPU
  --help, --version

Exit status: 0 converged, 1 CUDA, MPI or memory failed, 2 bad usage or file,
3 not converged, 4 breakdown, 5 NaN.
)";

// By hetsolve_status.
constexpr std::array exit_statuses{0, 3, 4, 5, 2, 1, 1};
constexpr std::array outcomes{"converged", "not converged", "breakdown", "NaN"};
// By hetsolve_reason, hetsolve_method and hetsolve_preconditioner.
constexpr std::array reasons{"", "", "iteration limit", "diverged", "stagnated", "", ""};
constexpr std::array methods{"bicgstab", "cg", "gmres"};
constexpr std::array preconditioners{"jacobi", "ilu", "ic", "none"};

struct Options {
  std::string matrix;
  std::string rhs;
  std::string out;
  hetsolve_method method = HETSOLVE_BICGSTAB;
  hetsolve_preconditioner preconditioner = HETSOLVE_JACOBI;
  int restart = 0;
  bool monitor = false;
  bool keep_best = false;
  double tolerance = 1e-8;
  int max_iterations = 0;
  int threads = 0;
  int flags = HETSOLVE_DISTRIBUTED;
  std::string reply;  // to --help or --version
};

[[noreturn]] void misuse(const std::string& message) {
  throw Error(HETSOLVE_ERROR_ARGUMENT, message + "; see hetsolve --help");
}

double positive(const std::string& option, const char* text) {
  char* end = nullptr;
  const double value = std::strtod(text, &end);
  if (*end != '\0' || !std::isfinite(value) || value <= 0) {
    misuse(option + " needs a positive number, not " + quoted(text));
  }
  return value;
}

int count(const std::string& option, const char* text) {
  const double value = positive(option, text);
  if (value != std::floor(value) || value > INT_MAX) {
    misuse(option + " needs a whole number below 2^31, not " + quoted(text));
  }
  return static_cast<int>(value);
}

template <class Choice, class Names>
Choice named(const Names& names, const char* name, const std::string& choices) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (strcasecmp(name, names[i]) == 0) return static_cast<Choice>(i);
  }
  misuse(choices + ", not " + quoted(name));
}

const char* path_for(const std::string& option, const char* text) {
  if (*text == '\0') misuse(option + " needs a file name");
  return text;
}

Options parse_options(int argc, char** argv) {
  const option known[] = {{"rhs", required_argument, nullptr, 'b'},
                          {"method", required_argument, nullptr, 'm'},
                          {"preconditioner", required_argument, nullptr, 'p'},
                          {"restart", required_argument, nullptr, 'r'},
                          {"monitor", no_argument, nullptr, 'n'},
                          {"keep-best", no_argument, nullptr, 'k'},
                          {"tol", required_argument, nullptr, 't'},
                          {"out", required_argument, nullptr, 'o'},
                          {"max-iterations", required_argument, nullptr, 'i'},
                          {"threads", required_argument, nullptr, 'j'},
                          {"cpu", no_argument, nullptr, 'c'},
                          {"help", no_argument, nullptr, 'h'},
                          {"version", no_argument, nullptr, 'v'},
                          {}};
  Options options;
  for (int code = 0; (code = getopt_long(argc, argv, ":h", known, nullptr)) != -1;) {
    switch (code) {
      case 'b': options.rhs = path_for("--rhs", optarg); break;
      case 'm':
        options.method =
            named<hetsolve_method>(methods, optarg, "--method is bicgstab, cg or gmres");
        break;
      case 'p':
        options.preconditioner = named<hetsolve_preconditioner>(
            preconditioners, optarg, "--preconditioner is jacobi, ilu, ic or none");
        break;
      case 'r': options.restart = count("--restart", optarg); break;
      case 'n': options.monitor = true; break;
      case 'k': options.keep_best = true; break;
      case 't': options.tolerance = positive("--tol", optarg); break;
      case 'o': options.out = path_for("--out", optarg); break;
      case 'i': options.max_iterations = count("--max-iterations", optarg); break;
      case 'j': options.threads = count("--threads", optarg); break;
      case 'c': options.flags |= HETSOLVE_CPU_ONLY; break;
      case 'h': options.reply = usage; break;
      case 'v': options.reply = std::string("hetsolve ") + hetsolve_version() + "\n"; break;
      case ':': misuse(quoted(argv[optind - 1]) + " needs a value");
      default: misuse("unknown option " + quoted(argv[optind - 1]));
    }
  }
  if (!options.reply.empty()) return options;
  if (optind + 1 != argc) misuse("give one matrix file");
  if (options.restart > 0 && options.method != HETSOLVE_GMRES)
    misuse("--restart needs --method gmres");
  if (options.keep_best && options.out.empty()) misuse("--keep-best needs --out");
  options.matrix = argv[optind];
  return options;
}

// The library gives every rank the same status; the first speaks for all.
void check_solver(hetsolve_status status, Share share) {
  if (status != HETSOLVE_OK) throw Error(status, hetsolve_last_error(), share.rank != 0);
}

void print_residual(int iteration, double residual, void* /*data*/) {
  std::printf("iteration %d residual %.6e\n", iteration, residual);
  std::fflush(stdout);
}

void print_report(const Options& options, int order, const hetsolve_solver* solver,
                  hetsolve_status status, const hetsolve_report& report) {
  hetsolve_info info{};
  hetsolve_get_info(solver, &info);
  std::printf("method:     %s\n", methods[options.method]);
  std::printf("preconditioner: %s\n", preconditioners[options.preconditioner]);
  std::printf("unknowns:   %d\n", order);
  std::printf("running on: %s\n", info.gpu >= 0 ? "GPU" : "CPU");
  std::printf("ranks:      %d\n", info.ranks);
  std::printf("status:     %s\n", outcomes[status]);
  if (status == HETSOLVE_NOT_CONVERGED) {
    std::printf("reason:     %s\n", reasons[hetsolve_last_reason(solver)]);
  }
  std::printf("iterations: %d\n", report.iterations);
  std::printf("residual:   %.3e\n", report.residual);
  std::fflush(stdout);
}

struct Solution {
  std::vector<double> x;  // this rank's rows
  hetsolve_status status;
};

// Solve, and print the report. Throws unless there is an x to write.
Solution solve(const Options& options, Rows matrix, const std::vector<double>& b, Share share) {
  hetsolve_solver* created = nullptr;
  check_solver(hetsolve_create(options.threads, options.flags, &created), share);
  const std::unique_ptr<hetsolve_solver, void (*)(hetsolve_solver*)> solver(created,
                                                                            hetsolve_destroy);
  check_solver(hetsolve_set_preconditioner(created, options.preconditioner), share);
  check_solver(hetsolve_set_restart(created, options.restart), share);
  if (options.monitor && share.rank == 0) hetsolve_set_monitor(created, print_residual, nullptr);
  const int order = matrix.order;
  check_solver(hetsolve_set_matrix64(created, static_cast<int>(b.size()), matrix.row_start.data(),
                                     matrix.columns.data(), matrix.values.data(), 0),
               share);
  matrix = Rows();  // the solver has its own copy

  std::vector<double> x(b.size());
  hetsolve_report report{};
  const hetsolve_status status =
      hetsolve_solve(created, options.method, options.tolerance, options.max_iterations, b.data(),
                     x.data(), &report);
  if (share.rank == 0 && status <= HETSOLVE_NAN)
    print_report(options, order, created, status, report);
  if (!options.keep_best || status > HETSOLVE_NAN) check_solver(status, share);
  return {std::move(x), status};
}

// Bring all of x to rank 0.
void gather(const Session& session, std::vector<double>& x, int order, Share share) {
  session.together([&] {
    if (share.rank == 0) x.resize(order);
  });
  if (share.rank != 0) {
    check(hetrun_send(session.lend(x.data(), x.size()).get(), 0, 0));
  }
  for (Share other{1, share.ranks}; share.rank == 0 && other.rank < share.ranks; ++other.rank) {
    const int begin = other.begin(order);
    const Handle rows = session.lend(x.data() + begin, other.end(order) - begin);
    check(hetrun_receive(rows.get(), other.rank, 0));
  }
  session.wait();
}

void run(const Session& session, int argc, char** argv) {
  const Share share{session.info().rank, session.info().ranks};
  Options options;
  session.together([&] { options = parse_options(argc, argv); });
  if (!options.reply.empty()) {
    if (share.rank == 0) std::fputs(options.reply.c_str(), stdout);
    return;
  }

  Rows matrix;
  std::vector<double> b;
  session.together([&] {
    matrix = read_matrix(options.matrix, share);
    b = options.rhs.empty() ? std::vector<double>(matrix.row_start.size() - 1, 1.0)
                            : read_vector(options.rhs, matrix.order, share);
  });
  const int order = matrix.order;
  Solution solution = solve(options, std::move(matrix), b, share);
  if (options.out.empty()) return;
  gather(session, solution.x, order, share);
  session.together([&] {
    if (share.rank == 0) write_vector(options.out, solution.x);
  });
  check_solver(solution.status, share);
}

// Inside a catch block: print the error unless another rank does, and return the exit status.
int complain() {
  const Error error = current_error();
  if (!error.elsewhere) std::fprintf(stderr, "hetsolve: %s\n", error.what());
  return exit_statuses[error.status];
}

}  // namespace
}  // namespace hetsolve

int main(int argc, char** argv) {
  try {
    // The solver has a runtime of its own. This one is for agreeing on errors and gathering x.
    const hetsolve::Session session(1, HETSOLVE_CPU_ONLY | HETSOLVE_DISTRIBUTED);
    hetsolve::run(session, argc, argv);
    return 0;
  } catch (const std::exception&) {
    return hetsolve::complain();
  }
}
