"""The package managers: list variants, build, install and publish."""
