"""Why something that would fail is let through. One module for each `Excuse`."""
