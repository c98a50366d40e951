"""Validation of settings, with error messages that name the key and the remedy."""

from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tuyere_warehouse.config.base import suggest_name
from tuyere_warehouse.errors import UsageError

_FORMAT_HINTS = {"date": "write a date such as 2024-03-13", "time": 'write a time such as "20:00"'}


def validate_model[Model: BaseModel](
    model: type[Model], values: dict[str, Any], location: str, context: Any = None
) -> Model:
    """Validate `values`, or raise a `UsageError` whose lines each start with `location`."""
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        lines = (
            ": ".join(filter(None, [location, *_describe_error(model, details)]))
            for details in error.errors()
        )
        raise UsageError("\n".join(dict.fromkeys(lines))) from None


def _describe_error(model: type[BaseModel], error: ErrorDetails) -> tuple[str, str]:
    """Return the dotted key and the remedy."""
    key_path = [part for part in error["loc"] if isinstance(part, str)]
    key, error_type = ".".join(key_path), error["type"]
    if error_type in ("model_type", "dict_type"):
        section = key_path[0]
        is_named = get_origin(model.model_fields[section].annotation) is dict and key != "shifts"
        return section, f"write it as a section, [{section}{'.NAME' * is_named}], over its keys."
    if error_type == "extra_forbidden":
        return key, _describe_unknown_key(model, key_path)
    if error_type == "missing" and key_path[-1] == "tolerance":
        return key, "missing. Add the error that still counts as a hit, as in tolerance = 0.1."
    if error_type == "missing":
        return key, f"missing. Add {f'[{key}.NAME]' if key in ('feeds', 'furnaces') else 'it'}."
    if error_type == "value_error":
        return key, error["msg"].removeprefix("Value error, ")
    expected = _FORMAT_HINTS.get(error_type.partition("_")[0], error["msg"])
    return key, f"{expected.partition(', unable')[0]}, not {error['input']!r}"


def _describe_unknown_key(model: type[BaseModel], key_path: list[str]) -> str:
    *sections, key = key_path
    if sections and key in model.model_fields:
        return "this belongs at the top, before the first [section]."
    annotation: Any = model
    for name in sections:
        if _is_model(annotation):
            annotation = annotation.model_fields[name].annotation
        else:
            annotation = get_args(annotation)[-1]
        if type(None) in get_args(annotation):
            annotation = get_args(annotation)[0]
    fields = annotation.model_fields if _is_model(annotation) else {}
    keys = [name for name, field in fields.items() if field.repr]
    return "unknown key." + (suggest_name(key, keys) or f" Remove it, or use {', '.join(keys)}.")


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)
