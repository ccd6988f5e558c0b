"""Keeps each collection's index in step with the store. It joins the two for the backend."""
