"""Splitting text into sentences."""

import textwrap

from sentencex import segment

from langchain_customeval.text.normalize import well_formed

LONGEST_PIECE = 500
"""Characters. A longer sentence is taken in pieces, so that any of them fits a model."""


def sentences(text: str) -> list[str]:
    """The sentences that have a letter or a digit. A line break always ends one."""
    found = []
    for line in well_formed(text).splitlines():
        for sentence in map(str.strip, segment("en", line)):
            if not any(map(str.isalnum, sentence)):
                continue
            if len(sentence) <= LONGEST_PIECE:
                found.append(sentence)
            else:
                found += textwrap.wrap(sentence, LONGEST_PIECE)
    return found
