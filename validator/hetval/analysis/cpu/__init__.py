"""The instruction sets that an x86-64 binary needs whichever processor runs it."""
