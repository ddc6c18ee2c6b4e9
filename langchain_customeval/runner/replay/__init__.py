"""Giving a model request the reply that it got in the baseline."""
