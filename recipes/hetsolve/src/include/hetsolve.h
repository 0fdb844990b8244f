/* hetsolve: preconditioned BiCGStab, CG and GMRES, on CPU threads, a GPU and MPI ranks.
 *
 * This header and the ABI are the same in every build. One thread at a time may use a solver. */
#ifndef HETSOLVE_H
#define HETSOLVE_H

#include <stdint.h>

#if defined(__GNUC__)
#define HETSOLVE_API __attribute__((visibility("default")))
#else
#define HETSOLVE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hetsolve_solver hetsolve_solver;

typedef enum hetsolve_status {
  HETSOLVE_OK = 0,            /* from a solve: the true residual is within the tolerance */
  HETSOLVE_NOT_CONVERGED = 1, /* out of iterations, diverged or stagnated: see hetsolve_reason */
  HETSOLVE_BREAKDOWN = 2,     /* the method would divide by zero, even after a restart */
  HETSOLVE_NAN = 3,           /* a NaN or an infinity was given or arose */
  HETSOLVE_ERROR_ARGUMENT = 4,
  HETSOLVE_ERROR_MEMORY = 5,
  HETSOLVE_ERROR_RUNTIME = 6 /* CUDA, MPI or the operating system failed */
} hetsolve_status;

typedef enum hetsolve_method {
  HETSOLVE_BICGSTAB = 0,
  HETSOLVE_CG = 1,   /* for symmetric definite matrices */
  HETSOLVE_GMRES = 2 /* restarted; its residual never rises */
} hetsolve_method;

/* ILU and IC have no fill, and each rank factors only the block of its own rows and columns. */
typedef enum hetsolve_preconditioner {
  HETSOLVE_JACOBI = 0,
  HETSOLVE_ILU = 1,
  HETSOLVE_IC = 2, /* for symmetric definite matrices; it reads the lower triangle */
  HETSOLVE_NO_PRECONDITIONER = 3
} hetsolve_preconditioner;

/* Why a solve stopped. */
typedef enum hetsolve_reason {
  HETSOLVE_REASON_NONE = 0, /* there was no solve, or it ended in an error */
  HETSOLVE_REASON_CONVERGED = 1,
  HETSOLVE_REASON_LIMIT = 2, /* out of iterations */
  HETSOLVE_REASON_DIVERGED = 3,
  HETSOLVE_REASON_STAGNATED = 4,
  HETSOLVE_REASON_BREAKDOWN = 5,
  HETSOLVE_REASON_NAN = 6
} hetsolve_reason;

enum hetsolve_flag {
  /* Leave the GPUs alone. */
  HETSOLVE_CPU_ONLY = 1,
  /* Spread the rows over MPI_COMM_WORLD. Every rank must then make the same calls, and all get
   * the same status. Unless the program has initialised MPI, this does, and finalises it at exit.
   */
  HETSOLVE_DISTRIBUTED = 2
};

typedef struct hetsolve_info {
  int threads; /* CPU workers */
  int gpu;     /* the CUDA device in use, or -1 */
  int rank;    /* of this process, from 0 */
  int ranks;   /* 1 unless distributed */
  int ghosts;  /* vector entries that this rank receives for each matrix product */
} hetsolve_info;

typedef struct hetsolve_report {
  double residual; /* |b - Ax| / |b| in the 2-norm, computed afresh from the x returned */
  int iterations;
} hetsolve_report;

HETSOLVE_API const char* hetsolve_version(void);

/* Why this thread's latest call that did not return HETSOLVE_OK did not. */
HETSOLVE_API const char* hetsolve_last_error(void);

/* The same for Fortran: fills all `length` characters, padded with blanks. */
HETSOLVE_API void hetsolve_error_text(char* text, int length);

/* Start `threads` CPU workers (0: this process's share of the cores), and a GPU if one is usable.
 * `flags` is a sum of hetsolve_flag values. */
HETSOLVE_API hetsolve_status hetsolve_create(int threads, int flags, hetsolve_solver** solver);

/* The same, with the rows spread over the ranks of the program's own communicator, all of which
 * must call it. `communicator` is a Fortran handle, which is an integer in every MPI: from C, give
 * MPI_Comm_c2f(comm). The solver works on a duplicate. A build without MPI refuses. */
HETSOLVE_API hetsolve_status hetsolve_create_comm(int threads, int flags, int communicator,
                                                  hetsolve_solver** solver);

/* `solver` may be NULL. */
HETSOLVE_API void hetsolve_destroy(hetsolve_solver* solver);

HETSOLVE_API hetsolve_status hetsolve_get_info(const hetsolve_solver* solver, hetsolve_info* info);

/* Copy this rank's `rows` rows of a square CSR matrix. Rank 0 has the first rows, rank 1 the next,
 * and so on; a rank may have none. Indices count from `base`, which is 0 or 1. `row_start` has
 * rows + 1 entries and begins with `base` on every rank. `columns` are those of the whole matrix,
 * in any order; duplicates add up. After a failure the solver has no matrix. */
HETSOLVE_API hetsolve_status hetsolve_set_matrix(hetsolve_solver* solver, int rows,
                                                 const int* row_start, const int* columns,
                                                 const double* values, int base);

/* The same with 64-bit offsets, for a rank with 2^31 entries or more. */
HETSOLVE_API hetsolve_status hetsolve_set_matrix64(hetsolve_solver* solver, int rows,
                                                   const int64_t* row_start, const int* columns,
                                                   const double* values, int base);

/* These three hold for all later solves, of any matrix. The default is HETSOLVE_JACOBI. The factors
 * are made by the first solve that needs them, and kept. */
HETSOLVE_API hetsolve_status hetsolve_set_preconditioner(hetsolve_solver* solver,
                                                         hetsolve_preconditioner preconditioner);

/* The iterations in a cycle of GMRES, up to 10,000, each of which keeps a vector. 0 means 30. */
HETSOLVE_API hetsolve_status hetsolve_set_restart(hetsolve_solver* solver, int iterations);

/* A monitor gets the first guess's relative residual as iteration 0, and then the method's estimate
 * for each iteration, up to 16 at a time. It runs in the calling thread and must not use the
 * solver. Each rank may have its own, or NULL for none. */
typedef void (*hetsolve_monitor)(int iteration, double residual, void* data);
HETSOLVE_API hetsolve_status hetsolve_set_monitor(hetsolve_solver* solver, hetsolve_monitor monitor,
                                                  void* data);

/* Solve Ax = b until |b - Ax| <= tolerance * |b|. `b` and `x` are this rank's rows; `x` holds the
 * first guess, and is left holding the best iterate. With `max_iterations` 0 the limit is ten times
 * the matrix's order, but from 1,000 to 100,000. `report` may be NULL. */
HETSOLVE_API hetsolve_status hetsolve_solve(hetsolve_solver* solver, hetsolve_method method,
                                            double tolerance, int max_iterations, const double* b,
                                            double* x, hetsolve_report* report);

/* Of the solver's latest solve. */
HETSOLVE_API hetsolve_reason hetsolve_last_reason(const hetsolve_solver* solver);

/* For Fortran 77: one whole solve in this process, with indices from 1 and 4-byte integers.
 * The library also exports it as hetsolve_f77_, hetsolve_f77__, HETSOLVE_F77 and HETSOLVE_F77_. */
HETSOLVE_API void hetsolve_f77(const int* method, const int* rows, const int* row_start,
                               const int* columns, const double* values, const double* b, double* x,
                               const double* tolerance, const int* max_iterations, int* iterations,
                               double* residual, int* status);

#ifdef __cplusplus
}
#endif

#endif
