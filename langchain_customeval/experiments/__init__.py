"""Data sets, running, comparing and calibrating."""
