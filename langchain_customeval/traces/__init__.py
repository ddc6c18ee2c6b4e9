"""What an application did, from any source, and what that proves."""
