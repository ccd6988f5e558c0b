"""Image search that learns binary hash tables from a few labels."""
