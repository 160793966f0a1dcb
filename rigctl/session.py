"""Typed calls: a request struct in, a reply struct or an error out."""

import os
from datetime import datetime
from functools import cache
from typing import Any

from msgspec import Struct, json

from rigctl import wire
from rigctl.api import limits
from rigctl.api.base import Field, Op, Request, Write, fields_of
from rigctl.durations import milliseconds
from rigctl.errors import RigError, invalid, kind_of, too_large
from rigctl.transport import Transport


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


_encode = json.Encoder(enc_hook=_plain).encode


@cache
def _local_fields(kind: type[Struct]) -> list[Field]:
    """The fields whose meaning depends on where the caller is: times and paths."""
    return [f for f in fields_of(kind) if f.type is datetime or f.form == "path"]


def keyed(request: Request) -> bytes:
    """A request as it is sent by itself: with a key if it writes."""
    if isinstance(request, Write) and request.key is None:
        request.key = wire.automatic_key()
    return encode(request)


def encode(request: Request) -> bytes:
    """A request's JSON, with zoned times and absolute paths."""
    try:
        for field in _local_fields(type(request)):
            value = getattr(request, field.attribute)
            if isinstance(value, datetime) and value.tzinfo is None:
                setattr(request, field.attribute, value.astimezone())
            elif value and field.form == "path":
                setattr(request, field.attribute, os.path.abspath(value))
        body = _encode(request)
    except UnicodeEncodeError:
        raise invalid("some of the text is not valid Unicode") from None
    except RecursionError:
        raise too_large("the request's JSON depth", limits.JSON_DEPTH, "levels") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise invalid(f"the request cannot be sent: {error}") from None
    if len(body) > limits.REQUEST:
        raise too_large("the request", limits.REQUEST)
    return body


def patience_of(request: Request) -> float:
    patience = request.patience
    return 0 if patience is None else milliseconds(patience, "the wait", allow_zero=True) / 1000


@cache
def _decoder(op: Op[..., Any]) -> Any:
    return json.Decoder(op.reply).decode


def error_from(status: int, body: Any) -> RigError:
    try:
        error = json.decode(body)["error"]
        return kind_of(status)(error["code"], error["message"], error.get("hint"))
    except ValueError, LookupError, TypeError:
        return kind_of(status)("bad_reply", f"HTTP {status}: {bytes(body)[:200]!r}")


def decode[Reply](op: Op[..., Reply], status: int, body: Any) -> Reply:
    if status != 200:
        raise error_from(status, body)
    try:
        return _decoder(op)(body)  # type: ignore[no-any-return]
    except ValueError as error:
        raise RigError(
            "version_mismatch",
            f"the daemon's reply to {op.name} does not fit this client: {error}",
            "compare their versions: rigctl daemon status",
        ) from None


def call_raw(transport: Transport, op: Op[..., Any], request: Request) -> bytes:
    """The reply's JSON."""
    status, body = transport.post(op.name, keyed(request), patience_of(request))
    if status != 200:
        raise error_from(status, body)
    again = request.follow_up(body)
    return body if again is None else call_raw(transport, op, again)


def call[Reply](transport: Transport, op: Op[..., Reply], request: Request) -> Reply:
    return decode(op, 200, call_raw(transport, op, request))
