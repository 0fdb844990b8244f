"""x86-64 machine code, and what a binary says of the processor that it needs."""
