"""What a model is told of a database's row at a time."""
