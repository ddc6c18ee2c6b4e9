"""Random tables, graded against a search of all that the reference could have given."""

import random
from collections import Counter
from itertools import permutations

import pytest

import langchain_customeval as ce
from tests.support import people_database


def query_giving(rows, width):
    if not rows:
        return f"SELECT {', '.join(['0'] * width)} WHERE 0"
    cells = (", ".join("NULL" if cell is None else repr(cell) for cell in row) for row in rows)
    return "VALUES " + ", ".join(f"({row})" for row in cells)


def in_any_column_order(rows, width):
    return [
        [tuple(row[at] for at in order) for row in rows] for order in permutations(range(width))
    ]


@pytest.mark.parametrize("seed", range(40))
def test_an_ordered_result_passes_if_some_order_of_storage_gives_it(seed):
    rng = random.Random(seed)
    people = [tuple(rng.choice([None, 1, 2]) for _ in range(3)) for _ in range(5)]
    check = ce.SqlEvaluator(people_database(people=people))
    descending = rng.random() < 0.5
    offset, limit = rng.choice([(0, 9), (0, 1), (0, 3), (1, 1), (2, 2)])
    cut = "" if limit == 9 else f"LIMIT {limit} OFFSET {offset}"
    reference = f"SELECT name, city FROM people ORDER BY age {'DESC' * descending} {cut}"

    def shown(rows):
        return tuple((name, city) for name, _, city in rows[offset : offset + limit])

    possible = {
        shown(sorted(stored, key=lambda row: row[1] or 0, reverse=descending))
        for stored in permutations(people)
    }
    guesses = [shown(rng.sample(people, 5)) for _ in range(8)]
    for rows in [*guesses, *sorted(possible, key=repr)[:4]]:
        result = check.invoke({"prediction": query_giving(rows, 2), "reference": reference})
        expected = any(tuple(one) in possible for one in in_any_column_order(rows, 2))
        assert result["score"] is expected, (people, reference, rows)
        if expected:
            assert ("weak_evidence" in result) == (len(possible) > 1)


@pytest.mark.parametrize("seed", range(20))
def test_bags_match_in_any_order_of_rows_and_columns_and_with_noise(seed):
    rng = random.Random(seed)
    check = ce.SqlEvaluator(people_database())
    for _ in range(20):
        width = rng.randint(1, 4)
        values = rng.choice([[0, 1], [0.1, 2.5], [None, "a", 0.3, 7]])
        rows = [tuple(rng.choices(values, k=width)) for _ in range(rng.randint(0, 6))]
        given = rng.sample(rng.choice(in_any_column_order(rows, width)), len(rows))
        if given and rng.random() < 0.6:  # The column keeps its values, in other rows.
            firsts = rng.sample([row[0] for row in given], len(given))
            given = [(first, *row[1:]) for first, row in zip(firsts, given, strict=True)]
        noisy = [
            [cell + rng.uniform(-1e-12, 1e-12) if type(cell) is float else cell for cell in row]
            for row in given
        ]
        row = {"prediction": query_giving(noisy, width), "reference": query_giving(rows, width)}
        expected = Counter(rows) in map(Counter, in_any_column_order(given, width))
        assert check.invoke(row)["score"] is expected, row


def test_wide_results_are_compared_without_trying_every_order():
    rng = random.Random(0)
    check = ce.SqlEvaluator(people_database())
    rows = [[*rng.choices([0, 1], k=30), *[None] * 10] for _ in range(50)]
    given = [row[::-1] for row in rows]
    reference = query_giving(rows, 40)
    assert check.invoke({"prediction": query_giving(given, 40), "reference": reference})["score"]
    given[7][10] ^= 1
    row = {"prediction": query_giving(given, 40), "reference": reference}
    assert check.invoke(row)["score"] is False
