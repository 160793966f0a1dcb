"""Templates, and the words and figures that they are given to work with."""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from msgspec import json

from rigctl import money
from rigctl.cli.text import clean, short
from rigctl.durations import spell
from rigd.board.site.markup import is_web_link, markdown
from rigd.model import ids
from rigd.model.times import moment

FOLDER = Path(__file__).parent.parent
Time = datetime | str | int  # operations give the first, views the second, the store the third


def as_time(time: Time) -> datetime:
    if isinstance(time, int):
        return moment(time)
    return datetime.fromisoformat(time) if isinstance(time, str) else time


def is_time(value: object) -> bool:
    """A custom view may call any column `x_at`."""
    try:
        return isinstance(value, str) and as_time(value).tzinfo is not None
    except ValueError:
        return False


def span(milliseconds: float) -> str:
    """Seconds stop mattering after a minute, and would make a live page flicker."""
    size = abs(milliseconds)
    return spell(size if size < 60_000 else size // 60_000 * 60_000)


@pass_context
def ago(context: Context, time: Time, form: str | None = None) -> Markup:
    """`5m ago` or `in 5m`. The page's script adds the local time as a tooltip."""
    time = as_time(time)
    past = (context["now"] - time).total_seconds() * 1000
    words = (form or ("{} ago" if past >= 0 else "in {}")).format(span(past))
    words = "just now" if words == "0s ago" else words
    return Markup('<time datetime="{}">{}</time>').format(time.isoformat(), words)


def sentence(text: str) -> str:
    """With a capital, unless it starts with a name."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text


def beyond(body: str, summary: str) -> str:
    """A body without its first line, where that is the summary that stands above it."""
    first, _, rest = body.strip().partition("\n")
    return rest if first.strip() == summary else body


def pretty(value: Any) -> str:
    return json.format(json.encode(value)).decode()


def query(fields: dict[str, Any], **changes: Any) -> str:
    return "?" + urlencode({name: value for name, value in (fields | changes).items() if value})


def _as_text(value: Any) -> Any:
    """Marks that would reorder a line are shown as escapes, as they are in a terminal."""
    return clean(value) if type(value) is str else "" if value is None else value


TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "ago": ago,
    "time": as_time,
    "span": span,
    "short": short,
    "markdown": markdown,
    "beyond": beyond,
    "pretty": pretty,
    "query": query,
    "dollars": money.spell,
    "count": "{:,}".format,
    "sentence": sentence,
    "hue": lambda name: sum(name.encode()) % 6,
}
TEMPLATES.tests |= {
    "web_link": is_web_link,
    "time": is_time,
    "row_id": lambda value: isinstance(value, str) and len(value) > 8 and ids.is_item_id(value),
}


async def html(template: str, values: dict[str, Any], status: int = 200) -> web.Response:
    """On a thread, so that a long page holds up no agent's write."""
    page = await asyncio.to_thread(lambda: TEMPLATES.get_template(template).render(values))
    return web.Response(text=page, status=status, content_type="text/html")
