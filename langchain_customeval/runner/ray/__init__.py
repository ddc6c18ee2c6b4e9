"""Spreading a run over Ray nodes."""
