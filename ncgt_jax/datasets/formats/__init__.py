"""One reader for each form in which graphs are published. All keep the published row order."""
