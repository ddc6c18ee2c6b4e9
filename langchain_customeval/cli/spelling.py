"""How the library's messages name an argument while a command runs."""

import json
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from typer import Context

from langchain_customeval.core.wording import arguments_spelled, in_python

_OTHER_FLAGS = {"client": "--hosted", "rows": "--rows-at"}


@dataclass(frozen=True)
class CommandSpelling:
    """Writes an argument as a key of the suite, else as a flag, else as in Python.

    Attributes:
        flags: The running command's options, such as `--label-scale`.
        suite_keys: The settings that the user makes in a suite file.
    """

    flags: Collection[str]
    suite_keys: Collection[str] = ()

    def __call__(self, name: str, value: object = None) -> str:
        setting = "model" if name == "llm" else name
        if setting in self.suite_keys:
            return f"{setting}:" if value is None else f"{setting}: {_in_yaml(value)}"
        flag = _OTHER_FLAGS.get(name, f"--{setting.replace('_', '-')}")
        if flag not in self.flags:
            return in_python(name, value)
        if (name, value) == ("resume", "force"):
            return "--resume --force"
        return shlex.join([flag, *_flag_values(value)])


def _in_yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)  # JSON is valid YAML


def _flag_values(value: object) -> list[str]:
    if value is None or value is True:
        return []
    if value is False:
        return [""]  # which is how a column's option says "none"
    if isinstance(value, tuple):
        return [str(item) for item in value]
    return [str(value)]


def spell_arguments(context: Context, suite_keys: Collection[str] = ()) -> None:
    """Have messages use the command's own spelling until the command ends."""
    flags = {flag for parameter in context.command.params for flag in parameter.opts}
    context.with_resource(arguments_spelled(CommandSpelling(flags, suite_keys)))
