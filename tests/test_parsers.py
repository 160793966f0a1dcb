"""Fuzzing the parsers that we wrote: each reads its input, or refuses it with a message."""

import json
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from rigctl import RigError, durations, fanout, money, sources
from rigctl.cli import text
from rigd.model import ids
from rigd.server import checks
from rigd.store.sandbox import statement

TORTURE = bool(os.environ.get("RIG_TORTURE"))
fuzz = settings(
    max_examples=5000 if TORTURE else 150,
    derandomize=not TORTURE,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
KEYS = "items scope ref after body workflows batchScope title instructions priority source id data"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8) | st.sampled_from(("inline", "x")),
    lambda inner: st.lists(inner, max_size=4)
    | st.dictionaries(st.sampled_from(KEYS.split()) | st.text(max_size=3), inner, max_size=5),
)  # fmt: skip


def soup(*pieces):
    """Text that is mostly these pieces, so that it gets past a parser's first check."""
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=20).map("".join)


FILES = st.one_of(
    st.binary(max_size=60),
    VALUES.map(json.dumps).map(str.encode),
    st.builds(
        str.encode,
        soup(
            *'[]{}",:1', "\n", "\r\n", "\ufeff", "- [ ] ", "1. [x] ", "```", "    ", "> ", "\\ud800"
        ),
        st.sampled_from(("utf-8", "utf-16", "utf-8-sig")),
    ),
)


@fuzz
@given(soup(*"0123456789.-+eE$ wdhms", "ms", "²", "٣", "9" * 400) | st.floats() | st.integers())
def test_durations_and_amounts(value):
    with suppress(RigError):
        assert 0 < durations.milliseconds(value, "span") <= durations.LONGEST
    with suppress(RigError):
        nanos = money.nanos(value, "usd")
        assert money.nanos(money.dollars(nanos), "usd") == nanos >= 0


@pytest.mark.parametrize("read", [sources.from_file, sources.from_checklist, fanout.read_manifest])
@fuzz
@given(FILES)
@example(b'{"\\ud800": 1}')
def test_files(tmp_path, read, content):
    (tmp_path / "file").write_bytes(content)
    try:
        assert isinstance(read(str(tmp_path / "file")), list | tuple)
    except RigError as refusal:
        assert refusal.exit_code == 1 and refusal.message


@fuzz
@given(VALUES)
def test_source_specifications(value):
    with suppress(RigError):
        assert isinstance(sources.from_spec(json.dumps(value)), list)


@fuzz
@given(soup(*"'\";:$\n a", "--", "/*", "*/", "::", ":p", "e'", "\\", "$x$", "select"))
def test_reading_a_views_sql_changes_nothing_by_itself(sql):
    assert statement.rewritten(sql, "param", lambda name: f":{name}") == sql
    assert statement.trimmed(sql) in sql
    assert all(f":{name}" in sql for name in statement.parameters(sql))


@fuzz
@given(st.lists(soup(*'",[{:\\'), max_size=5))
def test_punctuation_within_strings_is_not_counted_as_values(monkeypatch, strings):
    monkeypatch.setattr(checks.limits, "JSON_VALUES", 5)
    checks.check_density(json.dumps(strings).encode())
    with pytest.raises(RigError):
        checks.check_density(json.dumps([*strings, [1, 2, 3, 4, 5]]).encode())


@fuzz
@given(st.integers(0, ids.SPACE - 1), st.integers(0, ids.SPACE - 1))
def test_an_id_gives_back_its_number(no, salt):
    assert ids.number_of(ids.stamped("qitem", no, salt, 0), salt) == no


@fuzz
@given(soup("\x1b", "\x9b", "\r", "\n", "\u202e", "\x07"))
def test_cleaned_text_has_no_controls(raw):
    assert set(map(ord, text.clean(raw))).isdisjoint(text.ESCAPES)
