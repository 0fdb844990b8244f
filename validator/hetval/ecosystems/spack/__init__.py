"""Spack: concretize a spack.yaml, install its specs, and publish them to a build cache."""
