"""The published hashing methods, one a file."""
