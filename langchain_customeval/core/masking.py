"""Applying a client's privacy settings to what we send through it.

The SDK masks a run's inputs, outputs and metadata, and only in its own tracing methods. But the
same text is also in examples, and is quoted by errors, comments, and a judge's prompt and reply.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from langsmith import Client

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.compat.langsmith import Hider, PrivacySettings, privacy_settings
from langchain_customeval.core.feedback import INFO_KEY
from langchain_customeval.traces.runs import RunFields

Json = dict[str, Any]
HIDDEN = "[hidden]"
_ERROR_TYPE = re.compile(r"[A-Z]\w*(?:Error|Exception)(?=[:(])")
_WORD = re.compile(r"\w+")
# These hold words such as "chat" and "tools", which a comment may use for reasons of its own.
_SET_BY_LANGCHAIN = re.compile(r"ls_(?!example_)|lc_|langgraph_|checkpoint_ns$|usage_metadata$")
_LONGEST_LABEL = 40
_SHORTEST_QUOTE = 4
"""Metadata such as 1 or "en" would match all over a comment, and gives nothing away."""
_NOTHING_HIDDEN = PrivacySettings(False, False, False, None, None)
_logger = logging.getLogger("langchain_customeval")


def hides_inputs(client: Client) -> bool:
    return bool(privacy_settings(client).inputs)


def hides_texts(client: Client) -> bool:
    settings = privacy_settings(client)
    return any((settings.inputs, settings.outputs, settings.anonymizer))


def example_as_run(inputs: Any, outputs: Any, metadata: Any) -> Json:
    """An example holds what a run does, and is masked as one."""
    about = {"name": "example", "run_type": "chain", "extra": {"metadata": metadata}}
    return {**about, "inputs": inputs, "outputs": outputs}


class Masking:
    """A client's settings, applied to one trace and to all that is said about it.

    Args:
        client: The client that it is sent through. None hides nothing.
        runs: The trace, unmasked. It shows what the settings take out, and so what a comment must
            not give away. Where it is empty, nothing can be shown to be safe.
        other: A further client that the user chose for this trace, whose settings apply too.
    """

    def __init__(
        self, client: Client | None, runs: Iterable[RunFields], other: Client | None = None
    ) -> None:
        own = _settings_of(client)
        self._settings = own if other is None else _merged(_settings_of(other), own)
        self._hides_more_than_client = self._settings != own
        self.is_on = self._settings != _NOTHING_HIDDEN
        self._runs = list(runs) if self.is_on else []

    # Runs and examples

    def run(self, run: Json) -> Json:
        """A masked copy of a run."""
        if not self.is_on:
            return run
        masked = dict(run)
        for name in ("inputs", "outputs"):
            if run.get(name) is not None:
                masked[name] = self.record(name, run[name])
        if metadata := _metadata(run):
            masked["extra"] = {**run["extra"], "metadata": self.record("metadata", metadata)}
        if error := run.get("error"):
            masked["error"] = self._error(error)
        if process := self._settings.process_runs:
            processed = _hidden_by(lambda fields: process([fields])[0], masked)
            masked |= {name: processed.get(name) or {} for name in ("inputs", "outputs", "extra")}
        return masked

    def stored_run(self, run: Json) -> Json:
        """As `run`, for one whose metadata was not written for LangSmith, and may hold any text."""
        masked = self.run(run)
        if (self._settings.inputs or self._settings.outputs) and masked.get("extra"):
            masked["extra"] = {"metadata": _harmless(_metadata(masked))}
        return masked

    def record(self, name: str, record: Json) -> Json:
        """A run's "inputs", "outputs" or "metadata", masked."""
        hider = getattr(self._settings, name)
        if hider is True:
            return {}
        # The SDK skips the function where there is an anonymizer too. Both were asked for.
        for hide in filter(None, (hider, self._settings.anonymizer)):
            record = _hidden_by(hide, record)
        return record

    def _error(self, error: str) -> str:
        """An error that is hidden still says that the run failed, and of what type it was."""
        if text := self.free_text(error):
            return str(text)
        error_type = _ERROR_TYPE.match(error)
        return f"{error_type[0]}: {HIDDEN}" if error_type else HIDDEN

    # What may quote them

    @cached_property
    def withholds_text(self) -> bool:
        """Whether free text is left out, as the settings cannot be applied to it.

        A flag or a function picks fields, and a comment may retell those in any words.
        """
        settings = self._settings
        if settings.inputs or settings.outputs or settings.process_runs:
            return True
        if self.is_on and not self._runs:
            return True
        return bool(settings.anonymizer) and not self._anonymizer_reads_text()

    def _anonymizer_reads_text(self) -> bool:
        """False for one that goes by a field's name, and would miss the value in a sentence."""
        assert self._settings.anonymizer is not None
        for record in self._records():
            kept = set(_texts(_hidden_by(self._settings.anonymizer, record)))
            if any(self._anonymized(text) not in kept for text in set(_texts(record)) - kept):
                return False
        return True

    def _records(self) -> Iterator[Json]:
        for run in self._runs:
            records = (run.get("inputs"), run.get("outputs"), _metadata(run))
            yield from (loads(dumps(record)) for record in records if record)

    def _anonymized(self, value: Any) -> Any:
        """None where the anonymizer gives something else in its place."""
        if (anonymizer := self._settings.anonymizer) is None:
            return value
        masked = _hidden_by(anonymizer, {"text": value}).get("text")
        return masked if isinstance(masked, type(value)) else None

    @cached_property
    def _hidden_metadata(self) -> list[str]:
        """The metadata values that the settings take out, the longest first."""
        hider = self._settings.metadata
        if not hider:
            return []
        hidden: set[str] = set()
        for metadata in filter(None, map(_metadata, self._runs)):
            kept = {} if hider is True else _hidden_by(hider, metadata)
            own = [value for name, value in metadata.items() if not _SET_BY_LANGCHAIN.match(name)]
            hidden |= set(_texts(loads(dumps(own)))) - set(_texts(kept))
        quotable = [text for text in hidden if len(text) >= _SHORTEST_QUOTE]
        return sorted(quotable, key=len, reverse=True)  # a longer one may hold a shorter one

    def _without_metadata(self, text: str) -> str:
        for hidden in self._hidden_metadata:
            text = text.replace(hidden, HIDDEN)
        return text

    def free_text(self, value: Any) -> Any:
        """Text or JSON that may quote the trace, masked. None where it must be left out."""
        if not self.is_on:
            return value
        if value is None or self.withholds_text:
            return None
        return self._anonymized(_map_strings(loads(dumps(value)), self._without_metadata))

    @property
    def withholds_judges(self) -> bool:
        """Whether evaluators' own traces are left out.

        Their inputs hold the application's outputs, where `hide_outputs` would not find them.
        And the SDK masks them with the settings of one client only.
        """
        return self._hides_more_than_client or self.withholds_text or bool(self._hidden_metadata)

    def feedback(self, fields: Json) -> Json:
        """A masked copy of the arguments of `create_feedback` for one of our results."""
        if not self.is_on:
            return fields
        source = dict(fields["source_info"])
        info = {**source[INFO_KEY], "masked": True}
        source[INFO_KEY] = info
        masked = {
            **fields,
            "source_info": source,
            "comment": self.free_text(fields.get("comment")),
        }
        if error := source.get("error"):
            source["error"] = {**error, "message": self._error(error["message"])}
        if "details" in info:
            info["details"] = self.free_text(info["details"])
        if "calls" in info:
            info["calls"] = [
                call | {name: self.free_text(call.get(name)) for name in ("prompt", "reply")}
                for call in info["calls"]
            ]
        if "label" in info:
            info["label"] = self._label(info["label"])
            # Otherwise the value is a score that was too large for LangSmith.
            if fields.get("score") is not None or info["score"] is None:
                masked["value"] = self._label(fields.get("value"))
        return masked

    def _label(self, label: Any) -> Any:
        """A verdict such as "polite" is kept. A label that is taken from the trace is not."""
        if not self.withholds_text:
            masked = self.free_text(label)
            return HIDDEN if masked is None else masked
        text = str(label).casefold()
        if not self._runs or len(text) > _LONGEST_LABEL:
            return HIDDEN
        words = _WORD.findall(text)
        # A short word is inside many others by chance.
        parts = [word for word in words if len(word) >= _SHORTEST_QUOTE or not word.isascii()]
        traced = self._traced_text
        is_quoted = any(part in traced for part in parts) or set(words) & set(_WORD.findall(traced))
        return HIDDEN if is_quoted else label

    @cached_property
    def _traced_text(self) -> str:
        return " ".join(_texts(list(self._records()))).casefold()


def _settings_of(client: Client | None) -> PrivacySettings:
    return _NOTHING_HIDDEN if client is None else privacy_settings(client)


def _merged(first: PrivacySettings, second: PrivacySettings) -> PrivacySettings:
    """Settings that hide all that either of the two does."""
    return PrivacySettings(
        inputs=_both(first.inputs, second.inputs),
        outputs=_both(first.outputs, second.outputs),
        metadata=_both(first.metadata, second.metadata),
        anonymizer=_both(first.anonymizer, second.anonymizer),
        process_runs=_both(first.process_runs, second.process_runs),
    )


def _both(first: Any, second: Any) -> Any:
    """One setting from two, each of which is off, True, or a function."""
    if not first or first == second:
        return second
    if not second:
        return first
    if first is True or second is True:
        return True
    return lambda value: second(first(value))


def _metadata(run: RunFields) -> Json:
    return (run.get("extra") or {}).get("metadata") or {}


def _hidden_by(hide: Hider, record: Json) -> Json:
    """A function that fails, as on a step of a shape that it did not expect, hides everything."""
    try:
        masked = hide(loads(dumps(record)))  # a copy, as these functions change what they get
    except Exception as error:
        _logger.warning("A masking function raised %s, so a record is empty.", type(error).__name__)
        return {}
    return masked if isinstance(masked, dict) else {}


def _texts(value: Any) -> Iterator[str]:
    """Each string and number in JSON."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _map_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _harmless(metadata: Json) -> Json:
    """What cannot repeat a hidden text: numbers, and LangChain's own notes on a step."""
    return {
        name: value
        for name, value in metadata.items()
        if isinstance(value, int | float) or _SET_BY_LANGCHAIN.match(name)
    }
