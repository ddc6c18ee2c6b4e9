"""Pushing to LangSmith, and scoring traced runs and live traffic."""
