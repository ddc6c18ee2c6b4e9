"""Holding a whole conversation with an agent, as one row."""
