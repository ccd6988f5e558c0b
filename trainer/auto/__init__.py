"""The default method: category and likeness together."""

from .method import Auto

__all__ = ["Auto"]
