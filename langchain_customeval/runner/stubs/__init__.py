"""Standing in for tools during a run."""
