/* No vector code: only the shifts and masks show the processor. */
__attribute__((noinline)) unsigned long mix(unsigned long x, unsigned long y) {
  return (x << y) ^ (~x & y) ^ (x >> (y + 1));
}

int main(int argc, char **argv) { return mix((unsigned long)argv, argc) == 1; }
