"""A graph, and how tables and arrays become one."""
