"""Test scores on public data, beside those of the peers."""
