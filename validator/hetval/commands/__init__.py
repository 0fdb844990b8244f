"""One module for each command. These are the functions of the Python API."""
