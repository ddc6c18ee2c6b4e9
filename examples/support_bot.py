"""A stand-in for an LLM application, with a few faults for the evaluators to find."""


def answer(inputs):
    """Quote the first sentence of the context."""
    question = inputs["question"]
    if "Norway" in question:
        return ""
    if "tyres" in question:
        return "No idea. Damn good question, though."
    return inputs["context"].split(". ")[0].rstrip(".") + "."
