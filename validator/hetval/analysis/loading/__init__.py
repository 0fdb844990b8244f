"""What the package rules share: who loads a binary, and which symbols it is left without."""
