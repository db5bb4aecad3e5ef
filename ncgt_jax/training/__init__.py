"""Batches, objectives, the pmap step and the one loop. Internal."""
