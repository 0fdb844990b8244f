"""Descriptions of machines: typed as pairs, stored in a file, or taken from this one."""
