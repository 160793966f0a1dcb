"""Every interface comes from the one contract, and none has drifted from it."""

from pathlib import Path

from rigctl import Client, generate
from rigctl.api import operations
from rigctl.cli.commands import RUNS, SHOWS
from rigd.domain.rules import RULES
from rigd.queries.context import HANDLERS

ROOT = Path(__file__).parent.parent


def test_schemas_and_reference_are_up_to_date():
    files = generate.files()
    stale = [path for path, text in files.items() if (ROOT / path).read_text("utf-8") != text]
    assert stale == [], "run `make generate`"
    assert {f"schemas/{path.name}" for path in (ROOT / "schemas").iterdir()} <= set(files)


def test_every_operation_has_a_handler_a_method_and_a_way_to_be_shown(rig):
    generate.files()  # loads every command
    client = Client()
    for name, op in operations().items():
        assert name in RULES or name in HANDLERS, name
        assert callable(getattr(getattr(client, op.group), op.attribute)), name
        assert not op.command or name in SHOWS or name in RUNS, name
        assert op.help, name
