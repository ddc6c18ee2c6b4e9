"""A suite file: the data, the application, the evaluators and the gates."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, field_validator

from langchain_customeval.cli.catalogue import EvaluatorEntry, build, import_object
from langchain_customeval.cli.sources import load_data
from langchain_customeval.cli.suite_yaml import Location, Places, read_document
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.failures import InputError
from langchain_customeval.results.thresholds import metric_key
from langchain_customeval.runner.conversations.converse import DEFAULT_MAX_TURNS, converse
from langchain_customeval.runner.conversations.simulated_user import SimulatedUser
from langchain_customeval.runner.stubs.stub import Stub, is_exception
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN


def _switch_as_section(value: object) -> object:
    """`true` stands for a section with its defaults, and `false` for no section."""
    if isinstance(value, bool):
        return {} if value else None
    return value


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Data(_Strict):
    """`path`, and the arguments of `load_dataset`."""

    path: str
    input: str | list[str] | bool | None = None
    prediction: str | bool | None = None
    reference: str | bool | None = None
    context: str | bool | None = None
    id: str | bool | None = None
    choices: str | list[str] | bool | None = None
    rows: str | None = None
    sheet: str | None = None
    encoding: str | None = None


class User(_Strict):
    """The arguments of `SimulatedUser`."""

    model: str | None = None
    goal_key: str | None = None
    persona_key: str | None = None


class Converse(_Strict):
    """The arguments of `converse`."""

    user: User | None = None
    max_turns: int = Field(DEFAULT_MAX_TURNS, gt=0)

    @field_validator("user", mode="before", json_schema_input_type=User | str | bool | None)
    @classmethod
    def _short_forms(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else _switch_as_section(value)


class StubEntry(_Strict):
    """The arguments of `Stub`. Its `result` is one of `result`, `function`, `raises` and `real`."""

    tool: str
    result: Any = None
    function: str | None = None
    raises: str | None = None
    real: bool = False
    recorded: bool = False
    fail_rate: float = 0.0
    error: str | None = None
    seed: int = 0

    def build(self, folder: Path) -> Stub:
        results = [self.result] if "result" in self.model_fields_set else []
        results += [import_object(self.function, folder)] if self.function else []
        results += [_exception(self.raises, folder)] if self.raises else []
        results += [Stub.REAL] if self.real else []
        if len(results) > 1 or not (results or self.recorded):
            raise InputError("Give a stub one of result:, function:, raises: and real: true.")
        return Stub(
            import_object(self.tool, folder),
            *results,
            recorded=self.recorded,
            fail_rate=self.fail_rate,
            error=_exception(self.error, folder) if self.error else None,
            seed=self.seed,
        )


def _exception(name: str, folder: Path) -> Any:
    """One of Python's own by its name, or any other as module:attribute."""
    found = import_object(name if ":" in name else f"builtins:{name}", folder)
    if not is_exception(found):
        raise InputError(f"{name} is not an exception.")
    return found


class Factory(_Strict):
    """A function that makes an application, and each of its settings' values."""

    factory: str
    grid: dict[str, list[Any] | dict[str, Any]]


class Suite(_Strict):
    """The keys of a suite file. Paths and modules are looked up in its folder."""

    data: Data
    evaluators: list[Any] = Field(min_length=1)
    app: str | None = None
    variants: dict[str, Any] | None = None
    key: str | None = None
    stop_early: bool | None = None
    seed: int | None = None
    converse: Converse | None = None
    setup: str | None = None
    on_interrupt: str | None = None
    replay: bool | None = None
    stubs: list[StubEntry] = []
    name: str | None = None
    model: str | None = None
    thresholds: dict[str, float] = {}
    baseline: str | None = None
    margin: float = Field(DEFAULT_MARGIN, ge=0)
    concurrency: int | None = Field(None, gt=0)
    repeats: int | None = Field(None, gt=0)
    timeout: float | None = Field(None, gt=0)
    max_cost: float | None = Field(None, ge=0)
    batch: bool | None = None
    cluster: str | None = None
    by: list[str] | None = None
    _places: Places = PrivateAttr()

    @field_validator("data", mode="before", json_schema_input_type=Data | str)
    @classmethod
    def _bare_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("by", mode="before", json_schema_input_type=list[str] | str | None)
    @classmethod
    def _one_column(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("converse", mode="before", json_schema_input_type=Converse | bool | None)
    @classmethod
    def _bare_switch(cls, value: object) -> object:
        return _switch_as_section(value)

    @property
    def _folder(self) -> Path:
        return self._places.path.parent

    def dataset(self) -> Dataset:
        with self.errors_at("data"):
            arguments = self.data.model_dump(exclude={"path"}, exclude_none=True)
            return load_data(self._folder / self.data.path, arguments)

    def run_options(self, *, regrade: bool = False) -> dict[str, Any]:
        """Its options for `evaluate` or `sweep`. A regrade takes only those about grading."""
        names = {"concurrency", "timeout", "max_cost", "batch", "cluster"}
        if not regrade:
            names |= {"name", "repeats", "stop_early", "seed", "replay"}
        options = self.model_dump(include=names, exclude_none=True)
        if self.setup:
            with self.errors_at("setup"):
                options["setup"] = import_object(self.setup, self._folder)
        if self.on_interrupt and not regrade:
            options["on_interrupt"] = self.on_interrupt
            if ":" in self.on_interrupt:  # a function, and not a column
                with self.errors_at("on_interrupt"):
                    options["on_interrupt"] = import_object(self.on_interrupt, self._folder)
        if self.stubs and not regrade:
            options["stubs"] = []
            for index, entry in enumerate(self.stubs):
                with self.errors_at("stubs", index):
                    options["stubs"].append(entry.build(self._folder))
        return options

    def application(self, model: str | None) -> Any:
        """`model` is the simulated user's, unless it names its own."""
        if self.variants and not self.app:
            with self.errors_at("variants"):
                raise InputError("It has variants and no app. Run it with `customeval sweep`.")
        with self.errors_at("app"):
            app = import_object(self.app, self._folder) if self.app else None
        return self._in_conversation(app, model)

    def applications(self, model: str | None) -> tuple[Any, dict[str, Any] | None]:
        """The `variants` and the `grid` of a sweep."""
        if not self.variants:
            raise InputError(f"{self._places.prefix(())}a sweep needs variants:.")
        if "grid" not in self.variants:
            apps = {}
            for name, target in self.variants.items():
                with self.errors_at("variants", name):
                    apps[name] = import_object(str(target), self._folder)
            return {name: self._in_conversation(app, model) for name, app in apps.items()}, None
        with self.errors_at("variants"):
            try:
                variants = Factory.model_validate(self.variants)
            except ValidationError:
                raise InputError(
                    "With grid:, give only factory: and a list of values for each setting."
                ) from None
            factory = import_object(variants.factory, self._folder)

        def make_app(**settings: Any) -> Any:
            return self._in_conversation(factory(**settings), model)

        return make_app, variants.grid

    def _in_conversation(self, app: Any, model: str | None) -> Any:
        if self.converse is None:
            return app
        with self.errors_at("converse"):
            if app is None:
                raise InputError("converse needs the agent, as app.")
            user = None
            if settings := self.converse.user:
                keys = settings.model_dump(exclude={"model"})
                user = SimulatedUser(settings.model or model, **keys)
            return converse(app, user, max_turns=self.converse.max_turns)

    @contextmanager
    def errors_at(self, *location: str | int) -> Iterator[None]:
        """Give a mistake its place in the file."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._places.prefix(location)}{error}") from None

    def baseline_source(self) -> str | None:
        """The baseline's name or, where it is a file beside the suite, its path."""
        if self.baseline and (self._folder / self.baseline).is_file():
            return str(self._folder / self.baseline)
        return self.baseline

    def lacks_baseline(self, save: Path | None) -> bool:
        """Whether the suite's baseline is a file that this run is the first to save."""
        if not (self.baseline and save) or save.exists():
            return False
        return save.resolve() == (self._folder / self.baseline).resolve()

    def make_evaluators(self, model: str | None) -> list[Any]:
        entries = [
            _evaluator_entry(entry, self._places.prefix(("evaluators", index)))
            for index, entry in enumerate(self.evaluators)
        ]
        return build(entries, model, self._folder)

    def check_thresholds(self, evaluators: list[Any]) -> None:
        with self.errors_at("evaluators"):
            combined = combine(evaluators)
        for key in self.thresholds:
            with self.errors_at("thresholds", key):
                combined.check_keys([metric_key(key)])

    def keys_in_force(self, options: Mapping[str, object]) -> set[str]:
        """The keys that a message should name in place of a flag.

        Args:
            options: The value of each of the command's options, or None if it was not given.
        """
        without_flag = {*Data.model_fields, *Suite.model_fields} - options.keys()
        not_overridden = {key for key in self.model_fields_set if options.get(key) is None}
        return without_flag | not_overridden


def _evaluator_entry(entry: object, place: str) -> EvaluatorEntry:
    if isinstance(entry, str):
        return EvaluatorEntry.parse(entry, place)
    if not isinstance(entry, dict) or len(entry) != 1:
        raise InputError(f"{place}Write a name, or one name with its arguments indented below it.")
    [(name, arguments)] = entry.items()
    if isinstance(arguments, dict | None):
        return EvaluatorEntry(str(name), kwargs=arguments or {}, place=place)
    return EvaluatorEntry(str(name), [arguments], place=place)


def read_suite(path: Path) -> Suite:
    document, places = read_document(path)
    if not isinstance(document, dict):
        raise InputError(f"{path}: a suite has at least data: and evaluators:.")
    settings = {key: value for key, value in document.items() if value is not None}
    try:
        suite = Suite.model_validate(settings)
    except ValidationError as error:
        raise InputError(_first_mistake(error, places)) from None
    suite._places = places
    return suite


def _first_mistake(error: ValidationError, places: Places) -> str:
    # A misspelt key is also a missing one, and only the first has a line.
    problem = min(error.errors(), key=lambda problem: problem["type"] == "missing")
    location = problem["loc"]
    message = _unknown_key(location) if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"{places.prefix(location)}{'.'.join(map(str, location))}: {message}"


def _unknown_key(location: Location) -> str:
    sections: dict[Location, type[BaseModel]] = {
        ("data",): Data,
        ("converse",): Converse,
        ("converse", "user"): User,
        ("stubs",): StubEntry,
    }
    section = tuple(part for part in location[:-1] if isinstance(part, str))
    known = sections.get(section, Suite).model_fields
    close = difflib.get_close_matches(str(location[-1]).lower(), known, 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(known)}."
    return f"There is no such key. {hint}"
