"""Reading a view's SQL far enough to find its parameters and its end.

Nothing here guards anything: whatever comes out is what the database is asked to check.
"""

import re
from collections.abc import Callable

TOKEN = re.compile(
    r"""(?P<filler>\s+|--[^\n]*|/\*.*?(?:\*/|\Z)|;)
    | [eE]'(?:[^'\\]|\\.|'')*+'
    | '[^']*'
    | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$
    | "(?P<quoted>(?:[^"]|"")*+)"
    | ::
    | :(?P<param>[A-Za-z_]\w*)
    | \w+
    | .""",
    re.DOTALL | re.VERBOSE,
)


def _words(sql: str) -> list[re.Match[str]]:
    return [token for token in TOKEN.finditer(sql) if not token["filler"]]


def trimmed(sql: str) -> str:
    """The statement without the comments and semicolons around it."""
    words = _words(sql)
    return sql[words[0].start() : words[-1].end()] if words else ""


def is_select(statement: str) -> bool:
    return re.match(r"[(\s]*(select|with|values)\b", statement, re.IGNORECASE) is not None


def parameters(sql: str) -> list[str]:
    return list(dict.fromkeys(word["param"] for word in _words(sql) if word["param"]))


def rewritten(sql: str, part: str, rewrite: Callable[[str], str]) -> str:
    """Replace each `param` or each `quoted` name."""
    return TOKEN.sub(lambda token: token[0] if token[part] is None else rewrite(token[part]), sql)
