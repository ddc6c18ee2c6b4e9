"""The JSON Schema of a suite file."""

from typing import Any

from langchain_customeval.cli.catalogue import options_by_evaluator
from langchain_customeval.cli.suite import Suite


def suite_schema() -> dict[str, Any]:
    """The keys of `Suite`, with the evaluators' names and those of their options."""
    schema = Suite.model_json_schema()
    options = options_by_evaluator()
    own = r"[:(]|\.json$"  # module:attribute, a name with arguments, or a saved judge
    arguments = {
        name: {"properties": dict.fromkeys(names or (), True), "additionalProperties": not names}
        for name, names in options.items()
    }
    with_arguments = {
        "type": "object",
        "properties": arguments,
        "patternProperties": {own: True},
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    forms = [{"enum": list(options)}, {"type": "string", "pattern": own}, with_arguments]
    schema["properties"]["evaluators"]["items"] = {"anyOf": forms}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
