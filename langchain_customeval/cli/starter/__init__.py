"""What `customeval init` writes."""
