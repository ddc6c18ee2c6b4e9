import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

UNSCORED = "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "picks_b"),
    [
        ("B", True),
        ("(b)", True),
        ("B. Lima", True),
        ("**B)** Lima", True),
        ("A is wrong, so the answer is B.", True),
        ("Answer: A\nWait.\nAnswer: B", True),
        ("Option B is correct.", True),
        ("I think\nB", True),
        ("The answer is B, I think.", True),
        ("The answer is B or C.", False),
        ("A big city.", False),
        ("Bogota", False),
        ("B. Lima\nC. Quito", UNSCORED),
        ("The answer is a city, not B.", UNSCORED),
        ("B is incorrect.", UNSCORED),
    ],
)
def test_only_a_clear_pick_passes(prediction, picks_b):
    assert score(ce.MultipleChoiceEvaluator(), prediction, "B") == picks_b


@pytest.mark.parametrize(
    ("prediction", "picks_b"),
    [
        (r"So $\boxed{\textbf{(B)}\ 12}$", True),
        (r"The answer is \boxed{\mathrm{B}}", True),
        ("The answer is 'B'.", True),
        ("The answer is **_b_**", True),
        ("[[B]]", True),
        ("答案是B。", True),
        ("故选（Ｂ）", True),
        ('{"answer": "B", "why": "A is too small."}', True),
        ('{"pick": "B"}', True),
        ('```json\n{"final_answer": "B"}\n```', True),
        ("<think>Maybe A.</think>\n<answer>\nB\n</answer>", True),
        ("Answer: B, A is too small.", True),
        ("Answer: B, C", False),
        ("Answer: (B) and (C)", False),
        ("The answer is B & C", False),
        ("B, C and D", False),
        (r"\boxed{A} or \boxed{B}", False),
        ('{"answer": ["B", "C"]}', False),
        ("Answer B is incorrect.", UNSCORED),
    ],
)
def test_a_letter_is_read_in_its_wrapper(prediction, picks_b):
    assert score(ce.MultipleChoiceEvaluator(), prediction, "B") == picks_b


@pytest.mark.parametrize(
    ("prediction", "passes"),
    [
        ("The answer is A (Lead) or C (Iron).", UNSCORED),
        ("Answer: A (Lead) and C (Iron)", UNSCORED),
        ("A) Lead and C) Iron", UNSCORED),
        ("(A) Lead, (C) Iron", UNSCORED),
        ("A. Lead or C. Iron", UNSCORED),
        ("Answer: A - Lead or C - Iron", UNSCORED),
        ("The answer is A (Lead), not C (Iron).", True),
        ("The answer is A (Lead), and C (Iron) is too light.", UNSCORED),
        ("A. Both B and C. They agree.", UNSCORED),
        ("A) Vitamins B and C", True),
    ],
)
def test_two_options_with_their_texts_are_not_one_pick(prediction, passes):
    assert score(ce.MultipleChoiceEvaluator(), prediction, "A") == passes


@pytest.mark.parametrize(
    ("prediction", "letter", "expected"),
    [
        ("E. coli", "E", UNSCORED),
        ("The answer is *E. coli*.", "E", UNSCORED),
        ("C. elegans is the worm.", "C", UNSCORED),
        ("D.C. is the capital.", "D", UNSCORED),
        ("B. E. coli", "B", True),
        ("E. E. coli", "E", True),
        ("E. mitochondria", "E", UNSCORED),
    ],
)
def test_an_initial_is_no_pick(prediction, letter, expected):
    assert score(ce.MultipleChoiceEvaluator(), prediction, letter) == expected


def test_the_options_show_what_is_an_initial():
    row = {"input": "Who?\n\nA. C. Darwin\nB. G. Mendel\nC. Euclid", "reference": "C"}
    evaluator = ce.MultipleChoiceEvaluator()
    assert evaluator.invoke({**row, "prediction": "C. Darwin"})["score"] is None
    assert evaluator.invoke({**row, "prediction": "C. Euclid"})["score"] is True


def test_a_pick_needs_no_readable_question():
    row = {"input": {"stem": "Who?", "hint": "Beagle"}, "prediction": "A", "reference": "A"}
    assert ce.MultipleChoiceEvaluator().invoke(row)["score"] is True


@pytest.mark.parametrize(
    ("text", "pick"),
    [
        ("The answer is A. Actually, wait: it's C.", None),
        ("A. Lead sinks, so it is wrong. That leaves cork.", None),
        ("A. Lead sinks, so it is wrong. That leaves B.", None),
        ("I think it's B.", "B"),
        ("The answer is B, since option A is too small.", "B"),
        ("Answer: B\nPlants have leaves. A leaf is green.", "B"),
        ("I don't think it's B.", None),
        ("I think it's B or C.", None),
        ("The answer is not A. It's B.", None),
        ("B. Cork\n\nWhy not the others:\nA. Lead is dense\nC. Iron is dense", None),
        ("The answer is E. coli, which is option B.", None),
        ("The answer is B. Many think it's A.", "B"),
        ("The answer is B. It's E. coli.", "B"),
        ("The answer is A, not lead, which is option B.", "A"),
    ],
)
def test_only_a_letter_that_is_plainly_settled_on_passes(text, pick):
    passing = [one for one in "ABCDE" if score(ce.MultipleChoiceEvaluator(), text, one) is True]
    assert passing == ([pick] if pick else [])


@pytest.mark.parametrize(
    ("question", "prediction", "picks_c"),
    [
        ("Who?\nA. Charles Darwin\nB. Gregor Mendel\nC. Euclid", "C. Darwin", UNSCORED),
        ("Who?\nA. Charles Darwin\nB. Gregor Mendel\nC. Euclid", "C. Darwin wrote it.", UNSCORED),
        ("Who?\n(A) Darwin\n(B) Mendel\n(C) Euclid", "The answer is C. Darwin.", UNSCORED),
        ("Who? A) Darwin B) Mendel C) Euclid", "C. Darwin", UNSCORED),
        ("Who?\nA. Darwin\nB. Mendel\nC. Euclid", "The answer is C. Darwin came later.", UNSCORED),
        ("Who?\nA. Erasmus Darwin\nB. Mendel\nC. Charles Darwin", "C. Darwin", True),
    ],
)
def test_a_letter_before_another_options_name_is_no_pick(question, prediction, picks_c):
    assert score(ce.MultipleChoiceEvaluator(), prediction, "C", input=question) == picks_c


def test_an_option_that_the_question_lists_is_no_initial():
    question = "Which?\nD. nucleus\nE. mitochondria"
    assert score(ce.MultipleChoiceEvaluator(), "E. mitochondria", "E", input=question) is True


def test_an_unclear_reply_fails_if_it_never_names_the_reference():
    text = "The answer is A. Actually, wait: it's C."
    verdicts = [score(ce.MultipleChoiceEvaluator(), text, one) for one in "ABC"]
    assert verdicts == [UNSCORED, False, UNSCORED]


@pytest.mark.parametrize(("reference", "expected"), [("B", UNSCORED), ("A", False)])
def test_the_right_options_text_without_its_letter_is_no_fail(reference, expected):
    question = "Which floats?\n\nA. Lead\nB. Cork"
    check = ce.MultipleChoiceEvaluator()
    assert score(check, "It is **cork**.", reference, input=question) == expected
