/* hetrun: a task runtime for CPUs, CUDA GPUs and MPI ranks.
 *
 * Register buffers, then submit tasks that name the buffers they read and write. Tasks run
 * asynchronously, with the result of running them one by one in the order of submission.
 * This header and the ABI are the same in every build. All functions are thread-safe. */
#ifndef HETRUN_H
#define HETRUN_H

#include <stddef.h>

#if defined(__GNUC__)
#define HETRUN_API __attribute__((visibility("default")))
#else
#define HETRUN_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hetrun_runtime hetrun_runtime;
typedef struct hetrun_handle hetrun_handle;

/* ---- Errors ---- */

typedef enum hetrun_status {
  HETRUN_OK = 0,
  HETRUN_ERROR_ARGUMENT = 1, /* an invalid argument */
  HETRUN_ERROR_STATE = 2,    /* a call out of turn, such as a wait that could never end */
  HETRUN_ERROR_MEMORY = 3,   /* out of host or device memory */
  HETRUN_ERROR_TASK = 4,     /* a task's function returned non-zero or threw */
  HETRUN_ERROR_CUDA = 5,
  HETRUN_ERROR_MPI = 6,
  HETRUN_ERROR_SYSTEM = 7 /* the operating system refused, for example to start a thread */
} hetrun_status;

/* The message of this thread's latest failed call. Valid until its next one. */
HETRUN_API const char* hetrun_last_error(void);

/* ---- The build ---- */

typedef struct hetrun_build {
  const char* version;
  const char* compiler;
  const char* cuda;               /* the toolkit's version, or "none" */
  const char* cuda_architectures; /* as CMake lists them, or "none" */
  const char* mpi;                /* the implementation and its version, or "none" */
} hetrun_build;

HETRUN_API const hetrun_build* hetrun_build_info(void);

/* ---- Runtimes ---- */

enum hetrun_flag {
  /* Leave the GPUs alone. */
  HETRUN_CPU_ONLY = 1,
  /* Span MPI_COMM_WORLD; every rank must then create and destroy the runtime. Unless the program
   * has initialised MPI, hetrun does, and finalises it at exit. A build without MPI has 1 rank. */
  HETRUN_DISTRIBUTED = 2
};

/* Start `threads` CPU workers (0: this process's share of the cores), and a GPU if one is usable.
 * `flags` is a sum of hetrun_flag values. */
HETRUN_API hetrun_status hetrun_create(int threads, int flags, hetrun_runtime** runtime);

/* The same, on the ranks of the program's own communicator, all of which must call it.
 * `communicator` is a Fortran handle, which is an integer in every MPI: from C, give
 * MPI_Comm_c2f(comm). hetrun works on a duplicate. A build without MPI refuses. */
HETRUN_API hetrun_status hetrun_create_comm(int threads, int flags, int communicator,
                                            hetrun_runtime** runtime);

/* Wait, unregister the remaining handles and free the runtime, which may be NULL. Only after
 * HETRUN_ERROR_STATE does the runtime still exist. */
HETRUN_API hetrun_status hetrun_destroy(hetrun_runtime* runtime);

typedef struct hetrun_info {
  int threads;         /* CPU workers */
  int gpu;             /* the CUDA device in use, or -1 */
  int rank;            /* of this process, from 0 */
  int ranks;           /* 1 unless distributed */
  const char* devices; /* the GPUs found, or why none is used; lives as long as the runtime */
  size_t uploads;      /* copies from host to device so far */
  size_t downloads;    /* copies from device to host so far */
} hetrun_info;

HETRUN_API hetrun_status hetrun_get_info(const hetrun_runtime* runtime, hetrun_info* info);

/* ---- Buffers ---- */

/* HETRUN_WRITE alone promises to overwrite the whole buffer, so old contents are not fetched. */
typedef enum hetrun_mode { HETRUN_READ = 1, HETRUN_WRITE = 2, HETRUN_READ_WRITE = 3 } hetrun_mode;

/* Lend `memory` to the runtime; registered buffers must not overlap. With NULL, the runtime
 * allocates a zeroed buffer where it is first used. */
HETRUN_API hetrun_status hetrun_register(hetrun_runtime* runtime, void* memory, size_t bytes,
                                         hetrun_handle** handle);

/* Wait for the handle's tasks, bring lent memory up to date and free the handle, which may be NULL.
 * Only after HETRUN_ERROR_STATE does the handle still exist. */
HETRUN_API hetrun_status hetrun_unregister(hetrun_handle* handle);

/* Wait for the earlier tasks that conflict with `mode`, and give the up-to-date host copy.
 * Later tasks that conflict wait for hetrun_release. A handle has one holder at a time. */
HETRUN_API hetrun_status hetrun_acquire(hetrun_handle* handle, hetrun_mode mode, void** memory);
HETRUN_API hetrun_status hetrun_release(hetrun_handle* handle);

/* ---- Tasks ---- */

typedef struct hetrun_context {
  void* const* buffers;  /* one for each access: host pointers, or device pointers for CUDA */
  const void* arguments; /* the task's copy */
  int part;              /* which of the parts this call is, from 0 */
  int parts;             /* always 1 for CUDA */
  void* stream;          /* CUDA: the cudaStream_t on which to queue all the work */
} hetrun_context;

/* Returns 0 on success. A CUDA function only queues work; it need not synchronise. */
typedef int (*hetrun_function)(const hetrun_context* context);

typedef struct hetrun_access {
  hetrun_handle* handle;
  hetrun_mode mode;
} hetrun_access;

typedef struct hetrun_task {
  const char* name;     /* for error messages; may be NULL */
  hetrun_function cpu;  /* required */
  hetrun_function cuda; /* used instead when the runtime has a GPU; may be NULL */
  const hetrun_access* accesses;
  int access_count;
  int parts; /* `cpu` is called once for each part, in parallel; 0 means 1 */
  const void* arguments;
  size_t argument_bytes;
} hetrun_task;

/* Queue a task and return at once. The description, name and arguments are copied. */
HETRUN_API hetrun_status hetrun_submit(hetrun_runtime* runtime, const hetrun_task* task);

/* Wait for everything submitted. After a failure, tasks that have not started are dropped, and
 * hetrun_acquire and hetrun_unregister report it, until hetrun_wait has reported it. */
HETRUN_API hetrun_status hetrun_wait(hetrun_runtime* runtime);

/* ---- Messages ----
 * Asynchronous, and ordered with the tasks by the handle that they read or write. They advance
 * while a thread is in hetrun_wait, _acquire, _unregister or _destroy, and only that thread calls
 * MPI. They go on after a failure, so that no other rank hangs. A message is under 2 GiB. */

/* `peer` is another rank and `tag` is from 0 to 32767. Messages with the same peer and tag match
 * in the order of submission. Both handles must have the same size. */
HETRUN_API hetrun_status hetrun_send(hetrun_handle* handle, int peer, int tag);
HETRUN_API hetrun_status hetrun_receive(hetrun_handle* handle, int peer, int tag);

typedef enum hetrun_reduction { HETRUN_SUM = 0, HETRUN_MIN = 1, HETRUN_MAX = 2 } hetrun_reduction;

/* Combine a buffer of doubles over all ranks, in place. Every rank submits the same sequence of
 * all-reduces. With one rank it does nothing, in any build. */
HETRUN_API hetrun_status hetrun_allreduce(hetrun_handle* handle, hetrun_reduction reduction);

#ifdef __cplusplus
}
#endif

#endif
