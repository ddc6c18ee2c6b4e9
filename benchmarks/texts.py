"""Seeded, model-written text for the benchmarks."""

import random

_OPENINGS = [
    "Great question! Let me think about that for a moment.",
    "Thanks for asking. This one comes up quite often, and I am happy to help.",
    "Sure! You asked: {question}? I looked into it, and here is what I found.",
    "That is an interesting thing to wonder about. There is a fair amount of background here.",
]
_LEADS = [
    "The answer is {answer}.",
    "As far as I know: {answer}.",
    "In short, {answer}.",
    "{answer}.",
]
_CLOSINGS = [
    "Sources can differ on the details, so it is worth checking a reliable one if this matters.",
    "There is a lot more to read on the subject, and a library or an encyclopedia is a good start.",
    "Many people find the history behind it more surprising than the fact itself.",
    "I hope that helps! Let me know if you would like me to go into more detail.",
    "Feel free to ask about anything else that is related.",
]


def chatty(question, answer, seed):
    """A short answer as a talkative assistant would give it, in about 70 words more."""
    pick = random.Random(seed)
    opening = pick.choice(_OPENINGS).format(question=question)
    lead = pick.choice(_LEADS).format(answer=answer.strip().rstrip("."))
    return " ".join([opening, lead, *pick.sample(_CLOSINGS, 3)])
