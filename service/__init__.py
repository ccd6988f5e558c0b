"""The HTTP service. It answers from stored models, and never trains."""
