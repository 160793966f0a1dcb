"""A request's fields as click parameters, and what was typed as the fields' values."""

from datetime import datetime
from typing import Any

import click
from msgspec import json

from rigctl.api import limits
from rigctl.api.base import Field
from rigctl.errors import invalid, too_large
lazy from rigctl.files import read_text

METAVARS = {"json": "JSON", "words": "A,B", "path": "PATH", "duration": "DURATION"}


def has_file_twin(field: Field) -> bool:
    return field.form in ("text", "json") and not field.many


def parameters(field: Field, *, required: bool) -> list[click.Parameter]:
    kind = field.type if field.type in (int, float) else str
    if field.positional:
        count = -1 if field.many else 1
        return [click.Argument([field.attribute], type=kind, nargs=count, required=required)]
    names = [field.attribute, field.option, *filter(None, [field.short])]
    if field.type is bool:
        return [click.Option(names, is_flag=True, help=field.help)]
    help = field.help
    if required or field.default is not None:
        help += " [required]" if required else f" [default: {field.default}]"
    metavar = "TIME" if field.type is datetime else METAVARS.get(field.form or "")
    found: list[click.Parameter] = [
        click.Option(names, type=kind, multiple=field.many, metavar=metavar, help=help)
    ]
    if has_file_twin(field):
        twin = [f"{field.attribute}_file", f"{field.option}-file"]
        help = f"Read {field.option} from a file; - is stdin."
        found.append(
            click.Option(twin, type=click.Path(allow_dash=True, readable=False), help=help)
        )
    return found


def values(fields: list[Field], typed: dict[str, Any], optional: tuple[str, ...]) -> dict[str, Any]:
    """Take the fields' values out of what click parsed."""
    if sum(typed.get(f"{f.attribute}_file") == "-" for f in fields if has_file_twin(f)) > 1:
        raise click.UsageError("only one option can read standard input")
    found = {}
    for field in fields:
        value = typed.pop(field.attribute)
        path = typed.pop(f"{field.attribute}_file") if has_file_twin(field) else None
        if path is not None:
            if value is not None:
                raise click.UsageError(f"give {field.option} or {field.option}-file, not both")
            value = read_text(path, field.name, field.limit or limits.BODY)
        if value is None or value is False or value == ():
            if field.required and field.attribute not in optional:
                twin = f" (or {field.option}-file)" if has_file_twin(field) else ""
                raise click.UsageError(f"missing option {field.option}{twin}")
        elif field.form == "words":
            words = (word.strip() for part in value for word in part.split(","))
            found[field.attribute] = [word for word in words if word]
        elif field.many:
            found[field.attribute] = [_convert(field, part) for part in value]
        else:
            found[field.attribute] = _convert(field, value)
    return found


def _convert(field: Field, value: Any) -> Any:
    if field.form == "json":
        try:
            return json.decode(value)
        except ValueError as error:
            raise invalid(f"{field.option} is not JSON: {error}") from None
        except RecursionError:
            raise too_large(
                f"the JSON depth of {field.name}", limits.JSON_DEPTH, "levels"
            ) from None
    if field.type is datetime:
        try:
            return datetime.fromisoformat(value.strip().upper())
        except ValueError:
            raise invalid(
                f"{field.option}: {value!r} is not a time",
                "write it as 2030-01-31T09:00 for local time, or add Z or an offset",
            ) from None
    return value
