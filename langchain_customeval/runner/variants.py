"""The applications of a sweep, given by name or made from a grid of settings."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from langchain_customeval.failures import InputError
from langchain_customeval.runner.options import ApplicationLike

Variants: TypeAlias = Mapping[str, ApplicationLike] | Callable[..., ApplicationLike]
"""Applications by name, or a function that makes one from the settings in a grid."""

SettingsGrid: TypeAlias = Mapping[str, Iterable[Any]]
"""Each setting's values: a list, or a dict that names them."""

MAX_VARIANTS = 100
_LONGEST_LABEL = 40


class Variant(NamedTuple):
    """One application of a sweep. `settings` go into its experiment's metadata."""

    name: str
    app: ApplicationLike
    settings: dict[str, Any]


class _Choice(NamedTuple):
    """One value of a setting. `label` stands for it in a variant's name."""

    setting: str
    label: str
    value: Any


def read_variants(variants: Variants, grid: SettingsGrid | None) -> list[Variant]:
    if isinstance(variants, Mapping) and grid is None:
        _check_count(len(variants))
        found = [Variant(str(name), app, {}) for name, app in variants.items()]
    elif callable(variants) and isinstance(grid, Mapping):
        axes = [_choices(setting, values) for setting, values in grid.items()]
        _check_count(math.prod(len(axis) for axis in axes))
        found = [_make_variant(variants, choices) for choices in product(*axes)]
    else:
        raise InputError(
            "Give the variants as a dict of applications by name, or as a function with grid=."
        )
    names = set()
    for variant in found:
        if variant.app is None:
            raise InputError(f"The variant {variant.name!r} is None, and must be an application.")
        if variant.name in names:
            raise InputError(f"Two variants are named {variant.name!r}. Give one another name.")
        names.add(variant.name)
    return found


def _check_count(count: int) -> None:
    if not 2 <= count <= MAX_VARIANTS:
        raise InputError(f"A sweep takes 2 to {MAX_VARIANTS} variants, not {count:,}.")


def _make_variant(factory: Callable[..., ApplicationLike], choices: tuple[_Choice, ...]) -> Variant:
    name = ",".join(f"{choice.setting}={choice.label}" for choice in choices)
    app = factory(**{choice.setting: choice.value for choice in choices})
    settings = {setting: value if _is_scalar(value) else label for setting, label, value in choices}
    return Variant(name, app, settings)


def _choices(setting: str, values: Iterable[Any]) -> list[_Choice]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"The grid needs a list of values for {setting}, not {values!r}.")
    if isinstance(values, Mapping):
        choices = [_Choice(setting, str(label), value) for label, value in values.items()]
    else:
        numbered = enumerate(values, 1)
        choices = [_Choice(setting, _label(value, number), value) for number, value in numbered]
    if not choices:
        raise InputError(f"The grid has no values for {setting}.")
    if setting in ("sweep", "variant"):
        raise InputError(f"The metadata uses the name {setting!r}. Give the setting another.")
    if len({choice.label for choice in choices}) < len(choices):
        raise InputError(f"The grid has the same value twice for {setting}.")
    return choices


def _label(value: object, number: int) -> str:
    """A short value is its own label. An object or a long text is known by its number."""
    if _is_scalar(value) and len(str(value)) <= _LONGEST_LABEL and str(value).isprintable():
        return str(value)
    return f"#{number}"


def _is_scalar(value: object) -> bool:
    return value is None or isinstance(value, str | int | float)
