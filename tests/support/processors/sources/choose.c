/* Each of the usual ways to choose between two versions of work.c. */
#include <cpuid.h>
#include <dlfcn.h>

double fast(int), slow(int);
typedef double (*version)(int);

#if defined HELPER
int cpu_has_avx2(void);
#define IS_NEW() cpu_has_avx2()
#elif defined CPUID
static int IS_NEW(void) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
}
#else
#define IS_NEW() (__builtin_cpu_init(), __builtin_cpu_supports("avx2"))
#endif

#if defined IFUNC
static version pick(void) { return IS_NEW() ? fast : slow; }
double work(int) __attribute__((ifunc("pick")));
#elif defined TABLE
static const version table[] = {slow, fast};
static int chosen;
__attribute__((constructor)) static void pick(void) { chosen = !!IS_NEW(); }
double work(int n) { return table[chosen](n); }
#elif defined OPEN
double work(int n) {
  void *library = dlopen(IS_NEW() ? "libwork_a.so" : "libwork_b.so", RTLD_NOW);
  return ((version)dlsym(library, "work"))(n);
}
#else
double work(int n) { return IS_NEW() ? fast(n) : slow(n); }
#endif
