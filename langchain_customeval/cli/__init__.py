"""The `customeval` command."""
