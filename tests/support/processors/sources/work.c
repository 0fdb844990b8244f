/* ATTRIBUTE and WORK make one version of several. */
#ifndef ATTRIBUTE
#define ATTRIBUTE
#endif
#ifndef WORK
#define WORK work
#endif
#include <stdlib.h>

ATTRIBUTE double WORK(int n) {
  double *x = malloc(n * sizeof *x), sum = 0;
  if (!x) abort();
  for (int i = 0; i < n; i++) x[i] = i * 0.5 + (unsigned)n;
  for (int i = 0; i < n; i++) sum += x[i] * x[n - 1 - i];
  free(x);
  return sum;
}
