"""Which users of a library its changes reach."""
