"""Custom judge providers."""
