"""Users' text on its way into a page. Nothing here lets it become markup of its own choosing."""

import re
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from rigctl.cli.text import clean

WEB_LINK = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)
LONGEST_MARKDOWN = 64_000  # past this, parsing is slow and the text is likely a log


def is_web_link(text: str) -> bool:
    return text.isprintable() and WEB_LINK.fullmatch(text) is not None


class Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_web_link(url) or url.lower().startswith("mailto:")


def _link_open(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> Any:
    tokens[at].attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
    return renderer.renderToken(tokens, at, options, env)


def _cell_open(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> Any:
    """Alignment comes as an inline style, which the content security policy would refuse."""
    if style := tokens[at].attrs.pop("style", None):
        tokens[at].attrs["class"] = style.rpartition(":")[2]
    return renderer.renderToken(tokens, at, options, env)


# Without images, `![a](url)` is a link: a page never fetches what an agent names.
MARKDOWN = Markdown("commonmark", {"html": False, "breaks": True})
MARKDOWN.enable(["table", "strikethrough"]).disable("image")
MARKDOWN.add_render_rule("link_open", _link_open)
MARKDOWN.add_render_rule("th_open", _cell_open)
MARKDOWN.add_render_rule("td_open", _cell_open)


@lru_cache(maxsize=128)  # a live page shows the same texts again and again
def _rendered(text: str) -> Markup:
    return Markup(MARKDOWN.render(clean(text)))


def markdown(text: str) -> Markup:
    if len(text) > LONGEST_MARKDOWN:
        return Markup("<pre>{}</pre>").format(escape(clean(text)))
    return _rendered(text)
