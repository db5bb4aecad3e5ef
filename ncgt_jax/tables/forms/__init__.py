"""One module for each form of file or object. Each gives a Table, and read.py lists them."""
