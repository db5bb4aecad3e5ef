"""Files and data frames, as Arrow columns. Nothing here says what a column means."""
