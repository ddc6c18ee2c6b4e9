"""Grading the answer to a multiple-choice question."""

import re
import unicodedata
from typing import Any, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic, question_of
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

# Each wrapper is removed or respelled once, so that the other patterns need know none of them.
_UNWRAPPING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\}(?:[\s$,]|and|or){1,12}\\boxed\{", ", "),  # between two boxes
        (r"(?i)<(?:final_?)?(?:answer|choice|option)>|\\(?:boxed|fbox)", "\nAnswer: "),
        (r"(?i)\"(?:\w+_)?(?:answer|choice|option|letter)\" ?:", "\nAnswer: "),
        (r"(?:答案(?:应该)?[是为為]?|[故应]选|选择|正解は|答えは|정답은?):?", " answer: "),
        (r"</[A-Za-z_]{1,20}>|。", "\n"),
        (r"<[A-Za-z_]{2,20}>|\\(?:text[a-z]{0,6}|math[a-z]{2}|left|right)\b|\\[()\[\],; ]", ""),
        (r"[*_`$\"“”「」«»{}]|(?<!\w)['‘]|['’](?!\w)", ""),  # emphasis and quotes
        (r"[\[【<]{1,2}", "("),
        (r"[\]】>]{1,2}", ")"),
        (r"、|[和或与]", ", "),
        (r"[ \t]++", " "),
        (r" ?\n\s*+", "\n"),
    )
]
_OPTION = r"(?:(?i:option|choice|letter|statement):? )?"
_MARKER = (
    r"(?i:(?<!wrong )(?<!incorrect )(?:answer|respuesta(?: correcta)?|réponse|antwort"
    r"|(?:correct|right|best|true|most \w{1,20}|my|final) (?:option|choice|statement|one|response))"
    r"(?: is| would be| must be| should be| es| est| ist)?(?: ?[:=]| -)?"
    r"|I(?: would|'d| will|'ll)? (?:choose|pick|select)|go with|(?:\A|\bI think )it(?:'s| is))"
    r"(?:\s{1,4}|(?<=[:=])|(?=\())"
)
_JOIN = r"(?:,? (?:or|and|and/or)(?: maybe| possibly| perhaps| also)? | ?[,/&+;] ?)"
# Before a word, "A" and "I" are usually words themselves.
_NOT_A_WORD = r"(?![AI] (?!(?:because|is|since|as|or|and)\b)[^\W\d])"
_RETRACTS = re.compile(r"(?i)\b(?:actually|wait|sorry|I meant?|second thought|that leaves)\b")
_REJECTS = re.compile(
    r"[^\n]{0,200}\b(?:so|\. (?:It|This|That)) (?:\w+ )?is (?:wrong|incorrect|not)\b"
)
_AFTER_INITIAL = re.compile(r"\. ?(?P<word>[^\W\d]{1,40})")


class MultipleChoiceEvaluator(Heuristic):
    """Passes when the prediction picks the reference's letter, and no other.

    The pick is the last marked letter ("The answer is B", "B is correct"), or else one that is
    alone on the last line or opens the prediction ("(b)", "B. Lima"). Markdown, LaTeX, quotes, JSON
    and tags around it do not matter. Several letters ("B or C") fail, as does a prediction that
    never names the reference's option. Any other is unscored, such as one that may change its mind,
    or whose letter may be an initial: "E. coli", unless the input lists that option.

    The feedback key is `multiple_choice`.

    Args:
        letters: The letters or digits that name the options.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `letters` is not two or more letters or digits.

    Example:
        >>> row = {"prediction": "Answer: (C)", "reference": "C"}
        >>> MultipleChoiceEvaluator().invoke(row)["score"]
        True
    """

    evaluation_name = "multiple_choice"
    requires_reference = True
    version = 5

    def __init__(self, letters: str = "ABCDEFGHIJ", **options: Unpack[Options]) -> None:
        super().__init__(**options)
        if not (letters.isalnum() and len(letters) > 1):
            raise InputError("letters must name the options, such as 'ABCD'.")
        self.letters = letters.upper()
        self._capital = re.compile(rf"(?<![A-Za-z\d'’])[{self.letters}](?![A-Za-z\d'’])")
        self._patterns = _pick_patterns(self.letters)

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        expected = self._expected(case)
        text = _unwrapped(case._unescaped)
        # In JSON, a field's name may mark the answer. Else it is sought in the values alone.
        pick = self._pick(text) or self._pick(_unwrapped(case._strings()))
        named = set(self._capital.findall(text))
        picked = "no single option"
        if pick is None:
            may_be_right = any(
                letter in named or _has_text_of(letter, text, question_of(case))
                for letter in expected
            )
        elif pick["second"]:
            may_be_right = False
        elif self._is_in_doubt(pick, question_of(case)):
            may_be_right = bool(named.union(pick["letter"].upper()).intersection(expected))
        else:
            may_be_right = False
            picked = pick["letter"].upper()
        if may_be_right:
            message = (
                f"The prediction names {' or '.join(expected)}, but may not pick it. "
                "Ask for the letter alone after 'Answer:', or use a judge."
            )
            raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)
        reasoning = f"Picked {picked}, expected {' or '.join(expected)}."
        return {"score": picked in expected, "reasoning": reasoning}

    def _expected(self, case: Case) -> list[str]:
        picks = (self._pick(_unwrapped(reference)) for reference in case.references)
        expected = [pick["letter"].upper() for pick in picks if pick and not pick["second"]]
        if not expected:
            message = (
                f"The reference must be one of the letters {self.letters}. Set letters= for others."
            )
            raise EvaluationError(ErrorKind.INVALID_INPUT, message)
        return expected

    def _pick(self, text: str) -> re.Match[str] | None:
        for pattern in self._patterns:
            if picks := list(pattern.finditer(text)):
                return picks[-1]
        return None

    def _is_in_doubt(self, pick: re.Match[str], question: str) -> bool:
        """Whether what follows the letter adds another, takes it back, or makes it an initial."""
        rest = pick.string[pick.end("letter") :]
        other = rf"{_OPTION}\(?{_NOT_A_WORD}[{self.letters}]"
        # "A (Lead) or C (Iron)"
        if re.match(rf"\)?[.:]?[^.\n]{{0,80}}?{_JOIN}{other}[.:) ](?!is )", rest):
            return True
        retraction = _RETRACTS.search(rest)
        if retraction and re.search(rf"\b{other}(?![\w'’])", rest[retraction.end() :]):
            return True
        # An opening letter may be only the first of the options to be gone through.
        is_opening = pick.start() == 0 and not re.match(_MARKER, pick.string)
        if is_opening and (_REJECTS.match(rest) or re.search(rf"\n{other}[.)] ", rest)):
            return True
        return _may_be_an_initial(pick["letter"], rest, question)


def _pick_patterns(letters: str) -> list[re.Pattern[str]]:
    """The ways to pick an option, surest first. Each has the groups `letter` and `second`."""
    letter = (
        rf"(?P<letter>[{letters}{letters.lower()}](?! [a-z])|{_NOT_A_WORD}[{letters}])"
        r"(?![A-Za-zÀ-ÿ\d'’])"
    )
    not_rejected = r"(?!\)? is (?:incorrect|wrong|false|not)\b)"
    second = rf"(?:{_JOIN}| ){_OPTION}\(?[{letters}](?![\w'’]| (?!(?:or|and|are|both)\b)[a-z])"
    pick = rf"{_OPTION}\(?{letter}{not_rejected}\)?(?P<second>{second})?"
    patterns = (
        rf"{_MARKER}{pick}",  # "The answer is B"
        rf"(?<!\w){pick} is (?:the )?(?:correct|right|best|answer)",
        rf"(?:\A|\n){pick}\.?\Z",  # alone on the last line
        rf"\A{pick}(?(second)|(?:(?<=\))|[.:,\n]| [-–—]))",  # "B. Lima"
    )
    return [re.compile(pattern) for pattern in patterns]


def _may_be_an_initial(letter: str, rest: str, question: str) -> bool:
    """True for "E. coli", and for "C. Darwin" if the question has Darwin in another option."""
    after = _AFTER_INITIAL.match(rest)
    if after is None:
        return False
    word = after["word"]
    next_option = r"\s\(?[A-Z][.):] "
    own_option = rf"(?:^[^\w\n]*|(?<!\b[A-Z]\.) \(?){letter}[.):](?:(?!{next_option}).){{0,300}}?"
    if re.search(rf"(?m){own_option}\b{word}\b", question):
        return False
    if word[0].islower() or not rest.startswith(". "):
        return True
    ends_an_option = re.search(rf"(?m)\b{word}(?:\W*$|{next_option})", question)
    return len(word) > 1 and bool(ends_an_option)


def _has_text_of(letter: str, text: str, question: str) -> bool:
    """Whether the text repeats what the question lists as this option."""
    option = re.search(rf"(?m)^\(?{letter}[.):] ++(.+)", question)
    return option is not None and _unwrapped(option[1]).rstrip(".").lower() in text.lower()


def _unwrapped(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in _UNWRAPPING:
        text = pattern.sub(replacement, text)
    return text.strip()
