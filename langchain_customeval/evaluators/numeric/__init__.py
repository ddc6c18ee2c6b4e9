"""Grading a number or a formula. The contract is in `NumericEvaluator`."""
