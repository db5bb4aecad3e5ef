"""Named data sets, and the forms in which graphs are published."""
