"""The GPU code in a binary, with one reader for each vendor's container."""
