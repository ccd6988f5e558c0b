"""Whole collections in and out: files, folders and tables. It works through any `Target`."""
