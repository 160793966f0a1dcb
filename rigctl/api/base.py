"""The parts that an operation is declared from."""

from collections.abc import Callable, Coroutine, Iterator
from types import NoneType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    Self,
    Union,
    get_args,
    get_origin,
    overload,
)

from msgspec import NODEFAULT, Meta, Struct, structs

from rigctl.api import limits

Duration = str | float
Scope = Literal["read", "work", "admin"]
Form = Literal["text", "json", "words", "path", "duration"]


def doc(
    description: str,
    form: Form | None = None,
    *,
    limit: int | None = None,
    choices: tuple[str, ...] = (),
    positional: bool = False,
    short: str | None = None,
    flag: str | None = None,
    internal: bool = False,
    ge: int | None = None,
    le: int | None = None,
) -> Meta:
    """Describe a request field.

    `form` says how it is written and checked: free `text` (which gets a `-file` twin), `json`, a
    list of `words` that commas may separate, a `path` that the client makes absolute, or a
    `duration`. `limit` counts bytes, or a list's entries. An `internal` field has no option:
    the client fills it in.
    """
    extra = {
        "form": form,
        "limit": limit,
        "choices": choices,
        "positional": positional,
        "short": short,
        "flag": flag,
        "internal": internal,
    }
    if choices:
        description += f" One of: {', '.join(choices)}."
    return Meta(description=description, extra=extra, ge=ge, le=le)


class Field(Struct):
    """A request field with its annotation taken apart."""

    attribute: str
    name: str
    type: Any  # without `None`; of a list, its entries' type
    many: bool
    required: bool
    default: Any
    help: str
    form: Form | None
    limit: int | None
    choices: tuple[str, ...]
    positional: bool
    short: str | None
    flag: str | None
    internal: bool

    @property
    def option(self) -> str:
        return self.flag or "--" + self.name.replace("_", "-")


def fields_of(request: type[Struct]) -> list[Field]:
    """The fields of a request: its own first, then those that all requests share."""
    found = []
    for info in structs.fields(request):
        kind = info.type
        if get_origin(kind) is Union:  # `Annotated[int, bounds] | None`
            kind = get_args(kind)[0]
        kind, meta = get_args(kind)
        if get_origin(kind) is Union:
            kind = next(part for part in get_args(kind) if part is not NoneType)
        many = get_origin(kind) is list
        kind = get_args(kind)[0] if many else kind
        default = None if info.default is NODEFAULT else info.default
        found.append(
            Field(
                *(info.name, info.encode_name, kind, many, info.required, default),
                meta.description,
                **meta.extra,
            )
        )
    return sorted(found, key=lambda field: field.name in ("rig", "key"))


class Strict(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Anything that a caller sends."""


class Request(Strict, kw_only=True):
    rig: Annotated[str | None, doc("The current rig, for bare seat names and lists.")] = None

    @property
    def patience(self) -> Duration | None:
        """How long the daemon may hold this request open, if it is one that waits."""
        return None

    def follow_up(self, reply: bytes) -> Request | None:
        """What to send next, if the reply asks something that only the caller's machine knows."""
        return None


class Write(Request, kw_only=True):
    key: Annotated[
        str | None, doc("Idempotency key: a repeat of this request returns the first reply.")
    ] = None

    def essence(self) -> tuple[Any, ...]:
        """What a repeat must have in common with this request."""
        return structs.astuple(self)


class Listing(Request, kw_only=True):
    limit: Annotated[int, doc("The most entries to return.", ge=1, le=limits.PAGE)] = 100
    cursor: Annotated[str | None, doc("Continue from an earlier reply's next_cursor.")] = None


class Page[T](Struct):
    """One page of a list."""

    items: list[T]
    truncated: bool = False
    next_cursor: str | None = None


class Blocking:
    """Marks an `Api` whose methods return replies."""


class Awaited:
    """Marks an `Api` whose methods are coroutines."""


class Op[**P, R]:
    """An operation. Read from a client, it is a method that takes the request's fields.

    The request's docstring is the help text, and a request that extends `Write` is a write.
    `scope` is the least token scope that may call it, and `fanout` also admits fan-out tokens.
    An operation with `command=False` has no command of its own.
    """

    def __init__(
        self,
        request: Callable[P, Request],
        reply: type[R],
        *,
        scope: Scope | None = None,
        fanout: bool = False,
        command: bool = True,
    ) -> None:
        assert isinstance(request, type)
        self.request: type[Request] = request
        self.reply = reply
        self.writes = issubclass(request, Write)
        self.scope: Scope = scope or ("work" if self.writes else "read")
        self.fanout = fanout
        self.command = command
        self.help = request.__doc__ or ""

    def __set_name__(self, owner: type[Api[Any]], attribute: str) -> None:
        self.group = owner.group
        self.attribute = attribute
        self.verb = attribute.rstrip("_").replace("_", "-")
        self.name = f"{self.group}.{self.verb}"

    @overload
    def __get__(self, api: None, owner: Any) -> Self: ...
    @overload
    def __get__(self, api: Api[Blocking], owner: Any) -> Callable[P, R]: ...
    @overload
    def __get__(self, api: Api[Awaited], owner: Any) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, api: Api[Any] | None, owner: Any) -> Any:
        if api is None:
            return self
        call, request = api.call, self.request

        def method(*args: Any, **fields: Any) -> Any:
            return call(self, request(*args, **fields))

        method.__name__, method.__doc__ = self.attribute, self.help
        vars(api)[self.attribute] = method
        return method


AnyOp = Op[..., Any]


class Api[Mode]:
    """A group of operations, bound to a client's way of calling them."""

    group: ClassVar[str]

    def __init__(self, call: Callable[[AnyOp, Any], Any]) -> None:
        self.call = call

    @classmethod
    def operations(cls) -> Iterator[AnyOp]:
        return (value for value in vars(cls).values() if isinstance(value, Op))
