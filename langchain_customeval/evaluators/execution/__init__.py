"""Evaluators that run the prediction: SQL on a database, and Python with tests."""
