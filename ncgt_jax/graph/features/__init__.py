"""Makes features from columns, text, files and the graph itself."""
