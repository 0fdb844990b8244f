"""How two releases' symbols and types compare."""
