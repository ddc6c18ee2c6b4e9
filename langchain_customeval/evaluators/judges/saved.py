"""A judge as a JSON file: what its spec says, with nothing shortened."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

import langchain_customeval
from langchain_customeval.core.options import Options, without_none
from langchain_customeval.evaluators.judges.base import JudgeEvaluator
from langchain_customeval.evaluators.judges.criteria import Criterion
from langchain_customeval.evaluators.judges.guidance import Guidance
from langchain_customeval.failures import InputError
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.model import LLM
from langchain_customeval.messages.prices import Price

_MARK = "customeval_judge"
_CRITERION = "$criterion"
_CLASSES = (
    "RubricEvaluator",
    "RelevanceEvaluator",
    "RagEvaluator",
    "ConversationEvaluator",
    "TrajectoryEvaluator",
)


class _File(BaseModel):
    """`model` is None where the judge had a model object, which only its owner can make again."""

    model_config = ConfigDict(extra="forbid")

    customeval_judge: int
    name: str
    model: str | None
    arguments: dict[str, Any]
    guidance: Guidance


def check_saveable(judge: JudgeEvaluator, path: str | os.PathLike[str]) -> None:
    if _class_named(type(judge).__name__) is not type(judge):
        raise InputError(
            f"{type(judge).__name__} cannot be saved, as it is not one of the package's judges."
        )
    target = Path(path).expanduser()
    if target.suffix.lower() != ".json":
        raise InputError(f"A judge is saved as .json, not as {path}.")
    if target.exists() and _MARK.encode() not in target.read_bytes():
        raise InputError(f"{path} exists and is not a saved judge. Choose another file.")


def save_judge(judge: JudgeEvaluator, path: str | os.PathLike[str]) -> None:
    check_saveable(judge, path)
    fields = {name: value for name in Options.__annotations__ if (value := getattr(judge, name))}
    llm = judge.judge.llm
    if llm is None:
        llm = judge.judge.model.name  # The default may be another where the file is loaded.
    saved = {
        _MARK: 1,
        "name": type(judge).__name__,
        "model": llm if isinstance(llm, str) else None,
        "arguments": judge.given_arguments | fields,
        "guidance": judge.guidance.model_dump(),
    }
    text = json.dumps(saved, indent=2, ensure_ascii=False, default=_plain)
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(f"{text}\n", "utf-8", errors="backslashreplace")


def load_judge(
    path: str | os.PathLike[str],
    llm: LLM = None,
    *,
    timeout: float | None = None,
    cache: ReplyCache | bool | None = None,
    price: Price | None = None,
    requests_per_second: float | None = None,
    structured: bool | None = None,
    max_chars: int | None = None,
    key: str | None = None,
    input_key: str | None = None,
    prediction_key: str | None = None,
    reference_key: str | None = None,
    context_key: str | None = None,
) -> JudgeEvaluator:
    """Load a judge that `Alignment.save` or `customeval align --save` wrote.

    Args:
        path: The JSON file.
        llm: The judge's model, in place of the saved model's name. It is needed where the judge was
            aligned with a model object.
        timeout: Seconds for one attempt. 120 by default.
        cache: Where replies are cached, as in `RubricEvaluator`.
        price: Dollars per million input and output tokens, where the model's is not listed.
        requests_per_second: A known rate limit.
        structured: Whether to ask for structured output. This and the rest are as saved by default.
        max_chars: The length to which each text is shortened.
        key: The feedback key, or the prefix of several.
        input_key: The field that holds the input, as in `Evaluator`.
        prediction_key: The field that holds the prediction.
        reference_key: The field that holds the reference.
        context_key: The field that holds the context.

    Returns:
        A judge of the saved class, with its criteria and the guidance that `align` found.

    Raises:
        InputError: If the file is missing, is not a saved judge or is from a later release, or if
            `llm` is needed and not given.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import RubricEvaluator, align
        >>> llm = FakeListChatModel(responses=['{"reasoning": "Fine.", "score": 5}'])
        >>> rows = [{"input": f"Q{n}", "prediction": "Yes.", "label": n % 2} for n in range(40)]
        >>> align(RubricEvaluator("conciseness", llm), rows).save("judge.json")
        >>> load_judge("judge.json", llm).feedback_keys
        ['conciseness']
    """
    saved = _read(path)
    if saved.customeval_judge != 1:
        raise InputError(f"A later release wrote {path}. Upgrade langchain-customeval.")
    if (kind := _class_named(saved.name)) is None:
        raise InputError(f"{path}: {saved.name!r} is not one of {', '.join(_CLASSES)}.")
    if llm is None and saved.model is None:
        raise InputError(f"{path} was aligned with a model object. Pass that model as llm=.")
    options = without_none(
        timeout=timeout,
        cache=cache,
        price=price,
        requests_per_second=requests_per_second,
        structured=structured,
        max_chars=max_chars,
        key=key,
        input_key=input_key,
        prediction_key=prediction_key,
        reference_key=reference_key,
        context_key=context_key,
    )
    arguments: dict[str, Any] = {**saved.arguments, **options}
    try:
        judge = kind(**arguments, llm=saved.model if llm is None else llm)
    except TypeError as error:
        raise InputError(f"{path}: {error}.") from None
    return judge.with_guidance(saved.guidance)


def saved_model(path: str | os.PathLike[str]) -> str | None:
    return _read(path).model


def _read(path: str | os.PathLike[str]) -> _File:
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
        return _File.model_validate(json.loads(text, object_hook=_restored))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a saved judge: {error}") from None


def _class_named(name: str) -> type[JudgeEvaluator] | None:
    return getattr(langchain_customeval, name) if name in _CLASSES else None


def _plain(value: Any) -> Any:
    if isinstance(value, Criterion):
        return {_CRITERION: asdict(value)}
    raise InputError(f"The judge has an argument that cannot be saved: {type(value).__name__}.")


def _restored(fields: dict[str, Any]) -> Any:
    if _CRITERION not in fields:
        return fields
    criterion = Criterion(**fields[_CRITERION])
    return replace(criterion, needs=tuple(criterion.needs))
