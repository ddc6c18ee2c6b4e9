"""Tables, charts and pages, drawn from plain results."""
