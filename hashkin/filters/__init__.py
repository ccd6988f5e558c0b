"""The filter language, and the in-memory inverted indexes that answer it. No SQL is here."""

from hashkin.filters.language import ID, LABEL, PREDICTED_LABEL, Filter, parse_filter

__all__ = ["ID", "LABEL", "PREDICTED_LABEL", "Filter", "parse_filter"]
