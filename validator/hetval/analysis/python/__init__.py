"""How Python packages load, as far as their import statements tell."""
