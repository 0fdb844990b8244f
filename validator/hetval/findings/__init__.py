"""Where faults, excuses and waivers become a report's findings."""
