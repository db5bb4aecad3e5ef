"""Seconds and peak memory. Each contender runs in turn, in a process of its own."""
