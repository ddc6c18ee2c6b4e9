"""Providers' shapes and streams as langchain-core's messages, and their tokens and prices."""
