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


_WORDS = (
    "the a of to and in is it that for with as on was by river bridge engine market winter garden "
    "council signal harbour museum pattern village opened carries measured between during because "
    "although several northern wooden quiet early second larger visitors workers prices water light"
)


def prose(seed, words):
    """Sentences of common words: the right size and shape, and no meaning."""
    pick, vocabulary = random.Random(seed), _WORDS.split()
    lengths = [12] * (words // 12) + [words % 12] * bool(words % 12)
    return " ".join(" ".join(pick.choices(vocabulary, k=n)).capitalize() + "." for n in lengths)


def rows(count, words=30, seed=0):
    """Distinct rows with an input, a prediction, a reference and a context of 600 characters."""
    return [
        {
            "input": f"Question {n}: {prose(f'{seed} q {n}', 10)}",
            "prediction": prose(f"{seed} p {n}", words),
            "reference": prose(f"{seed} {'p' if n % 3 else 'r'} {n}", words),
            "context": prose(f"{seed} c {n}", 120)[:600],
        }
        for n in range(count)
    ]
