"""Links in time: the next link, and suggestions for a coming period."""
