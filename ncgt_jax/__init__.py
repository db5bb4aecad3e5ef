"""Graph-Bert with node-context selection."""
