"""Probing an agent with instructions that are planted in what it reads."""
