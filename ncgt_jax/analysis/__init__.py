"""Scores, tables and figures. Internal."""
