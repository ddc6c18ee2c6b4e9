"""Normalising, words, and the grammar of a written number."""
