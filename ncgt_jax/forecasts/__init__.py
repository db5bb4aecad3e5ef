"""A model of a database's rows: asking it, its reasons, and its part of the report."""
