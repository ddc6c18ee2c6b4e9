"""JSON that fits a schema."""

import json
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any, Unpack

import pydantic

from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.heuristics.schema_validator import SchemaValidator
from langchain_customeval.evaluators.heuristics.structured import JsonEvaluator, JsonOptions

_MOST_PROBLEMS = 10


class JsonSchemaEvaluator(JsonEvaluator):
    """Passes when the prediction is valid under a JSON Schema or a pydantic model.

    Remote references are never fetched. A pattern that takes over a second leaves the row unscored.
    The feedback key is `json_schema`.

    A schema must use one draft throughout. A pydantic model is validated with no time limit, and a
    suite names one as `json_schema: app:Invoice`.

    Args:
        schema: A JSON Schema as a dict, or a pydantic model class.
        check_formats: Whether a string must have its `format`, such as "date" or "uri".
        allow_fence: Whether to accept JSON inside a Markdown code fence. False by default.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If the schema itself is not valid.

    Example:
        >>> JsonSchemaEvaluator({"required": ["id"]}).invoke("{}")["reasoning"]
        "$: 'id' is a required property"
    """

    evaluation_name = "json_schema"
    version = 2

    def __init__(
        self,
        schema: Mapping[str, Any] | type[pydantic.BaseModel],
        *,
        check_formats: bool = True,
        **options: Unpack[JsonOptions],
    ) -> None:
        super().__init__(**options)
        self.json_schema = schema
        if not isinstance(schema, type):
            self._validator = SchemaValidator(schema, check_formats=check_formats)

    def _field_names(self, case: Case) -> Collection[str]:
        schema = self.json_schema
        names = schema.model_fields if isinstance(schema, type) else schema.get("properties", ())
        return list(names)

    def _problems(self, value: Any) -> Iterator[str]:
        if isinstance(self.json_schema, type):
            try:
                self.json_schema.model_validate_json(json.dumps(value))
            except pydantic.ValidationError as error:
                for problem in error.errors():
                    path = ".".join(map(str, ("$", *problem["loc"])))
                    yield f"{path}: {problem['msg']}"
        else:
            yield from self._validator.problems(value)

    def _check(self, value: Any, case: Case) -> dict[str, Any]:
        problems = list(islice(self._problems(value), _MOST_PROBLEMS))
        return {"score": not problems, "reasoning": "\n".join(problems) or None}
