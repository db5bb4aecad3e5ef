"""Reads node and edge tables, from files or data frames."""
