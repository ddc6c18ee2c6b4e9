"""The loopback server: LangSmith's API, the viewer and `LocalClient`."""
