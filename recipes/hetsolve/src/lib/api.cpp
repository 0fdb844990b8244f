// The C and Fortran 77 entry points. They turn exceptions into statuses.
#include <cfenv>
#include <cstdio>
#include <cstring>

#include "solver.hpp"

struct hetsolve_solver {
  hetsolve::Session session;
  std::unique_ptr<hetsolve::Solver> solver;  // null until there is a matrix
  hetsolve::Settings settings;
  hetsolve_reason reason;
};

namespace {

using hetsolve::require;

thread_local std::array<char, 320> last_message{};

hetsolve_status fail(hetsolve_status status, const char* message) noexcept {
  std::snprintf(last_message.data(), last_message.size(), "%s", message);
  return status;
}

// A solve computes in the caller's thread, and must neither trap there nor leave flags raised.
class QuietArithmetic {
 public:
  QuietArithmetic() { std::feholdexcept(&callers_); }
  QuietArithmetic(const QuietArithmetic&) = delete;
  QuietArithmetic& operator=(const QuietArithmetic&) = delete;
  ~QuietArithmetic() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

template <class Action>
hetsolve_status guarded(const Action& action) noexcept {
  try {
    action();
    return HETSOLVE_OK;
  } catch (const hetsolve::Error& error) {
    return fail(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return fail(HETSOLVE_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(HETSOLVE_ERROR_RUNTIME, error.what());
  }
}

hetsolve_status create(int threads, int flags, const int* communicator, hetsolve_solver** solver) {
  return guarded([&] {
    require(solver != nullptr, "solver is NULL");
    *solver = nullptr;
    *solver =
        new hetsolve_solver{{threads, flags, communicator}, nullptr, {}, HETSOLVE_REASON_NONE};
  });
}

hetsolve_status set_matrix(hetsolve_solver* solver, const hetsolve::Csr& csr) {
  return guarded([&] {
    require(solver != nullptr, "solver is NULL");
    solver->solver.reset();
    solver->solver = std::make_unique<hetsolve::Solver>(solver->session, csr);
  });
}

// Change a setting on every rank, or on none.
hetsolve_status set(hetsolve_solver* solver, int hetsolve::Settings::* setting, int value,
                    bool valid, const char* refusal) {
  return guarded([&] {
    require(solver != nullptr, "solver is NULL");
    solver->session.together([&] { require(valid, refusal); });
    solver->settings.*setting = value;
  });
}

hetsolve_status solve(hetsolve_solver* solver, hetsolve::Problem problem, hetsolve_report& report) {
  const QuietArithmetic quiet;
  report = {NAN, 0};
  return guarded([&] {
    require(solver != nullptr, "solver is NULL");
    solver->reason = HETSOLVE_REASON_NONE;
    require(solver->solver != nullptr, "the solver has no matrix: call hetsolve_set_matrix first");
    static_cast<hetsolve::Settings&>(problem) = solver->settings;
    solver->solver->solve(problem, report, solver->reason);
  });
}

}  // namespace

const char* hetsolve_version(void) { return HETSOLVE_VERSION; }

const char* hetsolve_last_error(void) { return last_message.data(); }

void hetsolve_error_text(char* text, int length) {
  if (text == nullptr || length <= 0) return;
  std::fill_n(text, length, ' ');
  std::copy_n(last_message.data(), std::min<size_t>(length, std::strlen(last_message.data())),
              text);
}

hetsolve_status hetsolve_create(int threads, int flags, hetsolve_solver** solver) {
  return create(threads, flags, nullptr, solver);
}

hetsolve_status hetsolve_create_comm(int threads, int flags, int communicator,
                                     hetsolve_solver** solver) {
  return create(threads, flags, &communicator, solver);
}

void hetsolve_destroy(hetsolve_solver* solver) { delete solver; }

hetsolve_status hetsolve_get_info(const hetsolve_solver* solver, hetsolve_info* info) {
  return guarded([&] {
    require(solver != nullptr && info != nullptr, "solver or info is NULL");
    const hetrun_info& runtime = solver->session.info();
    *info = {runtime.threads, runtime.gpu, runtime.rank, runtime.ranks,
             solver->solver ? solver->solver->ghosts() : 0};
  });
}

hetsolve_status hetsolve_set_matrix(hetsolve_solver* solver, int rows, const int* row_start,
                                    const int* columns, const double* values, int base) {
  return set_matrix(solver, {rows, row_start, nullptr, columns, values, base});
}

hetsolve_status hetsolve_set_matrix64(hetsolve_solver* solver, int rows, const int64_t* row_start,
                                      const int* columns, const double* values, int base) {
  return set_matrix(solver, {rows, nullptr, row_start, columns, values, base});
}

hetsolve_status hetsolve_set_preconditioner(hetsolve_solver* solver,
                                            hetsolve_preconditioner preconditioner) {
  int kind = 0;  // C may pass any int, which C++ must not read as this enum
  std::memcpy(&kind, &preconditioner, sizeof kind);
  return set(solver, &hetsolve::Settings::preconditioner, kind,
             kind >= HETSOLVE_JACOBI && kind <= HETSOLVE_NO_PRECONDITIONER,
             "unknown preconditioner");
}

hetsolve_status hetsolve_set_restart(hetsolve_solver* solver, int iterations) {
  return set(solver, &hetsolve::Settings::restart,
             iterations == 0 ? hetsolve::Settings().restart : iterations,
             iterations >= 0 && iterations <= 10000, "the restart must be from 1 to 10000");
}

hetsolve_status hetsolve_set_monitor(hetsolve_solver* solver, hetsolve_monitor monitor,
                                     void* data) {
  return guarded([&] {
    require(solver != nullptr, "solver is NULL");
    solver->settings.monitor = monitor;
    solver->settings.monitor_data = data;
  });
}

hetsolve_reason hetsolve_last_reason(const hetsolve_solver* solver) {
  return solver != nullptr ? solver->reason : HETSOLVE_REASON_NONE;
}

hetsolve_status hetsolve_solve(hetsolve_solver* solver, hetsolve_method method, double tolerance,
                               int max_iterations, const double* b, double* x,
                               hetsolve_report* report) {
  hetsolve_report unwanted{};
  return solve(solver, {{}, method, tolerance, max_iterations, b, x},
               report != nullptr ? *report : unwanted);
}

void hetsolve_f77(const int* method, const int* rows, const int* row_start, const int* columns,
                  const double* values, const double* b, double* x, const double* tolerance,
                  const int* max_iterations, int* iterations, double* residual, int* status) {
  hetsolve_solver* solver = nullptr;
  hetsolve_report report{NAN, 0};
  *status = hetsolve_create(0, 0, &solver);
  if (*status == HETSOLVE_OK) {
    *status = hetsolve_set_matrix(solver, *rows, row_start, columns, values, 1);
  }
  if (*status == HETSOLVE_OK) {
    *status = solve(solver, {{}, *method, *tolerance, *max_iterations, b, x}, report);
  }
  hetsolve_destroy(solver);
  *iterations = report.iterations;
  *residual = report.residual;
}

// The spellings that Fortran compilers give to the name.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
#define HETSOLVE_ALIAS __attribute__((visibility("default"), alias("hetsolve_f77")))
decltype(hetsolve_f77) hetsolve_f77_ HETSOLVE_ALIAS;   // gfortran, ifx, flang
decltype(hetsolve_f77) hetsolve_f77__ HETSOLVE_ALIAS;  // g77, f2c, gfortran -fsecond-underscore
decltype(hetsolve_f77) HETSOLVE_F77 HETSOLVE_ALIAS;    // upper case without an underscore
decltype(hetsolve_f77) HETSOLVE_F77_ HETSOLVE_ALIAS;   // ifx -names uppercase
}
// NOLINTEND(bugprone-reserved-identifier)
