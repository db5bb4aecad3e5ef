"""Accuracy and speed, beside other tools. See README.md in this folder."""
