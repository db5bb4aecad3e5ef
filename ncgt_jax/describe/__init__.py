"""What a network is told of a graph, computed on the host without JAX. Internal."""
