"""The process in which math-verify compares formulas: a JSON request a line, a reply a line.

It is run as a script and imports nothing of the package, so that it starts quickly.
"""

import faulthandler
import importlib
import json
import math
import sys
from types import ModuleType
from typing import Any


def _parse(math_verify: ModuleType, formula: str) -> Any:
    # The default rules drop letters that might be units, and so read "2t" as 2.
    rules = math_verify.LatexNormalizationConfig(malformed_operators=True, nits=True, boxed="none")
    parsed = math_verify.parse(
        f"$${formula}$$",
        [math_verify.LatexExtractionConfig(normalization_config=rules)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    return parsed[0] if parsed else None


def _real_value(expression: Any) -> float | None:
    try:
        value = float(expression.doit())
    except Exception:  # SymPy has many errors for what is no real number.
        return None
    return value if math.isfinite(value) else None


def _compare(math_verify: ModuleType, prediction: str, reference: str) -> dict[str, object]:
    predicted = _parse(math_verify, prediction)
    expected = _parse(math_verify, reference)
    if predicted is None or expected is None:
        return {"unread": prediction if predicted is None else reference}
    equal = math_verify.verify(
        expected, predicted, allow_set_relation_comp=True, timeout_seconds=None
    )
    return {
        "equal": bool(equal),
        "predicted": _real_value(predicted),
        "expected": _real_value(expected),
    }


def main() -> None:
    replies = sys.stdout
    sys.stdout = sys.stderr  # What a library prints must not be taken for a reply.
    math_verify = importlib.import_module("math_verify")
    _compare(math_verify, r"\sqrt{2}x", "1")  # Loading the parser is not charged to the first row.
    for line in sys.stdin:
        request = json.loads(line)
        # This watchdog needs neither signals nor the GIL, so it also ends a huge multiplication.
        faulthandler.dump_traceback_later(request["timeout"], exit=True)
        try:
            reply = _compare(math_verify, request["prediction"], request["reference"])
        finally:
            faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
