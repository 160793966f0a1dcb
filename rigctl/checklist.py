"""The tasks of a Markdown task list."""

import re
from collections import Counter
from collections.abc import Iterator
from textwrap import dedent
from unicodedata import normalize

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

BOX = re.compile(r"\[([ \txX\xa0])\](?:\s+|$)")
NEARLY_A_TASK = re.compile(r"[\s>]*(?:[-+*•–]|[0-9]+[.)])?\s*\[\s*\]\s*[^\s(\[]")
FRONT_MATTER = re.compile(r"---\n(?=[\w-]+:).*?\n---\n", re.DOTALL)
DEEPEST = 200  # past its limit, which is ten lists deep by default, the parser drops blocks


class Task(Struct):
    text: str
    ticked: bool
    section: str | None
    under: Task | None
    notes: set[int]  # the numbers of its further lines, less those of its subtasks


class Checklist:
    def __init__(self, markdown: str) -> None:
        text = "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", markdown)) + "\n"
        if header := FRONT_MATTER.match(text):
            text = "\n" * header[0].count("\n") + text[header.end() :]
        self._lines = text.split("\n")
        self._accounted: set[int] = set()
        parser = MarkdownIt("commonmark", {"maxNesting": DEEPEST}).disable("inline")
        self.tasks = list(self._tasks_in(parser.parse(text)))

    def _tasks_in(self, tokens: list[Token]) -> Iterator[Task]:
        section = None
        within: list[Task | None] = [None]  # for each open list item, the nearest task
        for place, token in enumerate(tokens):
            first, end = token.map or (0, 0)
            if token.type == "heading_open" and token.level == 0:
                section = tokens[place + 1].content
            elif token.type == "fence" or token.content.lstrip().startswith("<!--"):
                self._accounted.update(range(first, end))
            elif token.type == "list_item_close":
                within.pop()
            elif token.type == "list_item_open":
                parent, opening = within[-1], tokens[place + 2]
                box = opening.type == "inline" and BOX.match(opening.content)
                if not (box and opening.map):
                    within.append(parent)
                    continue
                self._accounted.add(opening.map[0])
                text = re.sub(r"\n\s+", "\n", opening.content[box.end() :])
                task = Task(text, box[1] in "xX", section, parent, set(range(opening.map[1], end)))
                if parent:
                    parent.notes.difference_update(range(first, end))
                within.append(task)
                yield task

    def entries(self) -> Iterator[dict[str, str]]:
        """An entry for each unticked task. Its id counts ticked twins, so ticking moves none."""
        repeats: Counter[str] = Counter()
        for task in self.tasks:
            wording = normalize("NFC", " ".join(task.text.split()))
            repeats[wording] += 1
            if task.ticked or not wording:
                continue
            notes = dedent("\n".join(self._lines[n] for n in sorted(task.notes))).strip("\n")
            entry = {
                "id": f"{repeats[wording]}:{wording}",
                "body": f"{task.text}\n\n{notes}" if notes else task.text,
                "section": task.section,
                "under": task.under.text if task.under else None,
            }
            yield {name: value for name, value in entry.items() if value}

    def near_misses(self) -> list[int]:
        """The lines that a person may have meant as tasks, but that Markdown does not read so."""
        return [
            n + 1
            for n, line in enumerate(self._lines)
            if n not in self._accounted and NEARLY_A_TASK.match(line)
        ]
