"""conda packages: conda-build and rattler-build build, rattler solves and installs."""
