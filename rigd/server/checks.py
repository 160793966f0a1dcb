"""Reading a request: its JSON, then the limits and forms that its fields declare."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from msgspec import Struct, ValidationError, json, structs

from rigctl.api import limits
from rigctl.api.base import Field, fields_of
from rigctl.errors import RigError, invalid, too_large

Check = Callable[[Any], Any]
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def check_density(body: bytes) -> None:
    """Refuse JSON of so many tiny values that they would take far more memory than their text."""
    most = limits.JSON_VALUES
    if len(body) <= most or _values_in(body) <= most:
        return
    # Some of what was counted may stand within strings.
    plain = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if plain.count(b'"') > 2 * most or _values_in(b"".join(plain.split(b'"')[::2])) > most:
        raise too_large("the request", most, "JSON values")


def _values_in(text: bytes) -> int:
    return sum(map(text.count, (b",", b"[", b"{", b":")))


def parse[S: Struct](kind: type[S], body: bytes | memoryview) -> S:
    try:
        return _decoder(kind)(body or b"{}")  # type: ignore[no-any-return]
    except ValidationError as error:
        raise invalid(str(error).replace("`$.", "`")) from None
    except ValueError as error:
        raise invalid(f"the request is not valid JSON: {error}") from None
    except RecursionError:
        raise too_large("the request's JSON depth", limits.JSON_DEPTH, "levels") from None


@cache
def _decoder(kind: type[Struct]) -> Callable[[Any], Any]:
    return json.Decoder(kind).decode


def checked[S: Struct](request: S) -> S:
    """Refuse a request that breaks its fields' rules. Choices are put in lower case."""
    values = structs.astuple(request)
    for place, check in _checks(type(request)):
        if (value := values[place]) is not None and (fixed := check(value)) is not value:
            setattr(request, request.__struct_fields__[place], fixed)
    return request


@cache
def _checks(kind: type[Struct]) -> list[tuple[int, Check]]:
    found = {field.attribute: _check_for(field) for field in fields_of(kind)}
    return [(n, check) for n, name in enumerate(kind.__struct_fields__) if (check := found[name])]


def _check_for(field: Field) -> Check | None:
    name = field.name
    one: Check | None = None
    if field.form == "json":
        one = partial(check_json, name)
    elif isinstance(field.type, type) and issubclass(field.type, Struct):
        one = checked
    elif field.choices:
        one = partial(_choose, name, choices=field.choices)
    elif field.form == "text":
        limit = limits.BODY if field.many else field.limit or limits.BODY
        one = partial(check_text, name, limit=limit)
    elif field.type is str:
        one = (
            partial(check_name, name, is_path=True)
            if field.form == "path"
            else partial(check_name, name)
        )
    if not field.many:
        return one

    def each(values: list[Any]) -> list[Any]:
        if len(values) > (most := field.limit or limits.TAGS):
            raise too_large(name, most, "entries")
        if one is None:
            return values
        for place, value in enumerate(values):
            try:
                values[place] = one(value)
            except RigError as error:
                cause = error.message.removeprefix(f"{name}: ")
                error.message = f"entry {place + 1} of {name}: {cause}"
                raise
        return values

    return each


def check_text(name: str, text: str, limit: int) -> str:
    if len(text) * 4 > limit and len(text.encode()) > limit:
        raise too_large(name, limit, hint="keep long material in a file, and refer to it")
    if not text or text.isspace():
        raise invalid(f"{name} is empty")
    if "\0" in text:
        raise invalid(f"{name} holds a NUL character, so it is not text")
    return text


def check_name(name: str, value: Any, is_path: bool = False) -> Any:
    """A short, one-line string. Some such fields also take a number."""
    if isinstance(value, str) and not (len(value) < 200 and value.isprintable() and value.strip()):
        check_text(name, value, limits.SUMMARY if is_path else limits.NAME)
        if CONTROL.search(value):
            raise invalid(f"{name} must be one line, with no control characters")
    return value


def key_of(header: str | None, field: str | None) -> str | None:
    """An idempotency key, which may come in either way."""
    if header is None:
        check_name("key", field)
        return field
    if field not in (None, header):
        raise invalid("the Idempotency-Key header and the key field differ")
    check_name("Idempotency-Key", header)
    return header


def _choose(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value.lower() not in choices:
        raise invalid(f"{name}: there is no {value[:80]!r}", f"one of: {', '.join(choices)}")
    return value.lower()


def check_json(name: str, value: Any) -> Any:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [part for part in level if isinstance(part, dict | list)]
        if not containers:
            break
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    else:
        raise too_large(f"the JSON depth of {name}", limits.JSON_DEPTH, "levels")
    if len(json.encode(value)) > limits.BODY:
        raise too_large(name, limits.BODY)
    return value
