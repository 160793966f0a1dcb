"""Export and import: a whole store, from either engine to either engine."""

import gzip
import io
import json
import os
import pty
import stat
from contextlib import closing, suppress

import pytest

from rigctl.errors import Conflict
from rigd.queries.importing import Import
from rigd.store import export
from rigd.store.catalog import tables
from tests.support.postgres import settings_for
from tests.support.rig import ClockedRig, refused
from tests.support.tokens import with_token

AWKWARD = 'it\'s 100% \\ "quoted"\r\n\t:name $1 é 日本 🚀 \u2028 \x1b[31m'


@pytest.fixture(params=["to-sqlite", "to-postgres"])
def target(request, tmp_path):
    """A second daemon, on an empty store."""
    settings = ""
    if request.param == "to-postgres":
        database = request.getfixturevalue("postgres").database()
        settings = settings_for(database.__enter__())
        request.addfinalizer(lambda: database.__exit__(None, None, None))
    with closing(ClockedRig(tmp_path / "target", settings)) as rig:
        rig.start()
        yield rig


@pytest.fixture
def source(tmp_path):
    """A daemon on SQLite, for tests in which the export's engine plays no part."""
    with closing(ClockedRig(tmp_path / "source")) as rig:
        rig.start()
        rig.human.seat.add(["lead@shop", "dev@shop", "qa@shop"])
        yield rig


def exported(rig):
    return rig.cli("export", "--as", "human", encoding=None).stdout


def imported(rig, data, folder, code=0):
    (folder / "store.jsonl").write_bytes(data)
    return rig.cli_json("import", "store.jsonl", "--as", "human", cwd=folder, code=code)


def contents(rig):
    """Every row of every table, but for what any request changes."""
    return {
        table.name: rig.sql(f"SELECT * FROM {table.name} ORDER BY {', '.join(table.key)}")
        for table in tables()
        if table.name not in ("head", "presence")
    }


def some_work(rig):
    done = rig.claimed(body=AWKWARD, tags=["a", "b"], key="chosen")
    rig.dev.queue.complete(done, result={"answer": 2**60})
    parked = rig.claimed()
    rig.dev.queue.block(parked, on="external:CI", wake_after="1h", continuation="Merge it")
    return done, parked


def test_a_store_moves_whole_and_carries_on(rig, target, tmp_path):
    done, parked = some_work(rig)
    target.clock.ms = rig.clock.ms
    reply = imported(target, exported(rig), tmp_path)["imported"]

    assert contents(target) == contents(rig)
    assert [(reply["events"], reply["head"])] == rig.sql("SELECT seq, digest FROM head")
    assert target.item(done[-8:]).body == AWKWARD
    assert target.create(body=AWKWARD, tags=["a", "b"], key="chosen") == done
    assert target.create() not in (done, parked)
    target.advance("61m")
    assert target.history(parked).count("woken") == 1
    assert target.human.audit.verify().ok
    with refused("internal"):  # the triggers are back
        target.write(lambda tx: tx.execute("DELETE FROM event"))


def test_artifacts_and_tokens_come_along(source, target, tmp_path):
    id, data = source.claimed(), os.urandom(5 << 20)
    (tmp_path / "build.bin").write_bytes(data)
    source.cli("artifact", "put", id, tmp_path / "build.bin", "--as", "dev@shop")
    _, issued = with_token(source)
    everything = exported(source)
    assert issued.secret.encode() not in everything

    imported(target, everything, tmp_path)
    got = target.cli("artifact", "get", id, env={"RIG_TOKEN": issued.secret}, encoding=None)
    assert got.stdout == data


def test_an_export_is_one_snapshot_in_bounded_pages(rig, monkeypatch):
    monkeypatch.setattr(export, "PAGE_ROWS", 7)
    monkeypatch.setattr(export, "PAGE_BYTES", 3000)
    for n in range(20):
        rig.create(body="x" * 1000 * (n % 3) + "y")
    before = contents(rig)

    async def while_work_goes_on():
        async with (
            rig.service.store.engine.snapshot() as read,
            rig.async_client("lead@shop") as lead,
        ):
            pieces = []
            async for piece in export.write(read):
                pieces.append(piece)
                await lead.queue.create(destination="dev@shop", body="Too late")
            return pieces

    pieces = rig.on_loop(while_work_goes_on())
    assert max(map(len, pieces)) < 9000
    found = {name: [] for name in ("head", "presence", *before)}
    for table, rows in export.Reader(io.BytesIO(b"".join(pieces)), "it").pages():
        found[table.name] += rows
    assert {name: found[name] for name in before} == before


def test_time_as_a_file_does_not_count_against_a_holder(source, target, tmp_path):
    id = source.dev.queue.claim(source.create(), lease="10m").item.id
    target.clock.ms = source.clock.ms + 86_400_000
    imported(target, exported(source), tmp_path)
    target.advance("9m")
    assert not {"lapsed", "overdue"} & set(target.history(id))
    target.advance("2m")
    assert "lapsed" in target.history(id)


def test_a_store_with_data_is_never_overwritten(rig, tmp_path):
    data = exported(rig)
    rig.create()
    before = contents(rig)
    assert imported(rig, data, tmp_path, code=4)["error"]["code"] == "store_not_empty"
    with refused("store_not_empty"):  # nor one that gained it during the upload
        rig.write(Import(rig.service.store.engine, io.BytesIO(data), "it").load)
    assert contents(rig) == before


def test_a_broken_file_is_refused_by_name(source, tmp_path):
    some_work(source)
    data = exported(source)
    lines = data.splitlines(keepends=True)
    row = next(n for n, line in enumerate(lines) if line.startswith(b"[2,1,"))
    broken = {
        "is not a rigd export": [b"", b"id,body\n1,x\n", b"".join(lines[1:])],
        "is cut short": [data[: len(data) // 2], data[:-20], lines[0], b"".join(lines[:-2])],
        "table event (lines": [
            data.replace(b"Merge it", b"Merge if"),
            b"".join(lines[:row] + lines[row + 1 :]),
        ],
        f"damaged at line {row + 1}, in table event": [data.replace(b"[2,1,", b'["2",1,')],
        "past the export's end": [data + data],
        "has store format 9": [data.replace(b'"store_format":1', b'"store_format":9')],
        "is not text": [gzip.compress(data)],
    }
    with closing(ClockedRig(tmp_path / "target")) as target:
        target.start()
        before = contents(target)
        for says, files in broken.items():
            for file in files:
                error = imported(target, file, tmp_path, code=1)["error"]
                assert error["code"] == "bad_export"
                assert error["message"].startswith("store.jsonl") and says in error["message"]
        assert "cannot read gone" in target.cli("import", "gone", code=1).stderr
        assert contents(target) == before


def test_an_import_that_stops_halfway_leaves_nothing(source, target):
    some_work(source)
    before = contents(target)

    class Failing(io.BytesIO):
        def readline(self, size):
            line = super().readline(size)
            if line.startswith(b'{"table":"seat"'):
                work.abandoned = True
            return line

    work = Import(target.service.store.engine, Failing(exported(source)), "it")
    with pytest.raises(Conflict):
        target.write(work.load)
    assert work.done > 0
    assert contents(target) == before
    target.human.seat.add(["dev@new"])
    assert target.human.audit.verify().ok


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_saved_again_still_reads(source, fresh, encoding):
    done, _ = some_work(source)
    lines = [json.dumps(json.loads(line)) for line in exported(source).splitlines()]
    saved = "\r\n".join([*lines, "", ""]).encode(encoding)
    fresh.cli("import", "-", "--as", "human", input=saved, encoding=None)
    assert fresh.item(done).body == AWKWARD


def test_only_a_controller_exports_or_imports(source, tmp_path):
    file = tmp_path / "store.jsonl"
    tokens = {
        scope: with_token(source, scope=scope)[1].secret for scope in ("read", "work", "admin")
    }
    for env in (
        {},
        {"RIG_SEAT": "dev@shop"},
        *({"RIG_TOKEN": tokens[s]} for s in ("read", "work")),
    ):
        source.cli("export", file, env=env, code=5)
        source.cli("import", "-", input="", env=env, code=5)
    assert not list(tmp_path.glob("*.jsonl")) + list(tmp_path.glob(".rigctl-*"))

    reply = source.cli_json("export", file, env={"RIG_TOKEN": tokens["admin"]})["exported"]
    assert reply["rows"] == sum(line[0] == "[" for line in file.read_text().splitlines())
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    source.cli("export", file, "--as", "human", code=4)
    source.cli("export", file, "--as", "human", "--force")


def test_a_terminal_is_shown_progress(source, fresh, tmp_path):
    for rig, verb, says in ((source, "export", b"Exporting"), (fresh, "import", b"Sending")):
        screen, terminal = pty.openpty()
        child = rig.spawn(
            verb, tmp_path / "x", stdin=terminal, stderr=terminal, env={"TERM": "xterm"}
        )
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", 0) as file:
            while piece := file.read(4096):
                shown += piece
        assert child.communicate()[0].startswith(verb.title())
        assert says in shown
