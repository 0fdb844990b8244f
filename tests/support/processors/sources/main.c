#include <stdio.h>
#include <stdlib.h>

double work(int n);

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1000;
  if (n < 1) return 2;
  return printf("%f\n", work(n)) < 0;
}
