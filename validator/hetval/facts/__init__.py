"""A target becomes records: its files, processes and types."""
