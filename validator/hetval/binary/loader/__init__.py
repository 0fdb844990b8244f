"""The searches of ld.so and dyld, on paper."""
