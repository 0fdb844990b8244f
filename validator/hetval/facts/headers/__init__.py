"""Types from public headers, for libraries that are stripped."""
