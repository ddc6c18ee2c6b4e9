"""Ten rows, an application that gets them all right, and the check that says so."""

import langchain_customeval as ce

DATA = [{"question": str(n), "expected": str(n), "topic": "ab"[n % 2]} for n in range(10)]
MATCH = [ce.ExactMatchEvaluator()]


def echo(inputs):
    return inputs["question"]
