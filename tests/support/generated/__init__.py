"""Seeded generators whose cases are judged by the real loader, or by running them."""
