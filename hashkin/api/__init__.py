"""The vocabulary that the backend and its callers share: requests, replies and their checks."""
