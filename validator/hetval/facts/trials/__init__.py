"""Ask the real loader. This is the only part of `check` that runs a package's code."""
