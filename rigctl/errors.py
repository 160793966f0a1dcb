"""Refusals. The class gives the exit code and the HTTP status; `code` names the cause."""


class RigError(Exception):
    """Base of every error that rigd or its clients raise on purpose."""

    status = 500
    exit_code = 1

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"

    def as_json(self) -> dict[str, dict[str, str | None]]:
        return {"error": {"code": self.code, "message": self.message, "hint": self.hint}}


class Invalid(RigError):
    status = 400


class TooLarge(Invalid):
    status = 413


class NotFound(RigError):
    status = 404
    exit_code = 3


class Conflict(RigError):
    status = 409
    exit_code = 4


class Denied(RigError):
    status = 403
    exit_code = 5


class Unauthenticated(Denied):
    status = 401


class Unavailable(RigError):
    status = 503
    exit_code = 6


KINDS = (Invalid, TooLarge, NotFound, Conflict, Denied, Unauthenticated, Unavailable)


def kind_of(status: int) -> type[RigError]:
    return next((kind for kind in KINDS if kind.status == status), RigError)


def invalid(message: str, hint: str | None = None) -> Invalid:
    return Invalid("invalid", message, hint)


def too_large(what: str, limit: int, unit: str = "bytes", hint: str | None = None) -> TooLarge:
    size = f"{limit:,} {unit}"
    if unit == "bytes" and limit % 1024 == 0:
        size = f"{limit >> 20} MiB" if limit >= 1 << 20 else f"{limit >> 10} KiB"
    return TooLarge("too_large", f"{what} is over the limit of {size}", hint)
