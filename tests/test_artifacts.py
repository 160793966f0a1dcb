"""Artifacts: stored once by their digest, streamed both ways, and never left half there."""

import json
import os
import pty
import random
import socket
import tracemalloc
from contextlib import closing
from hashlib import sha256

import pytest

from rigctl import artifacts, streams
from rigctl.api import limits
from rigd.queries.contents import CHUNK
from tests.support.rig import ClockedRig, refused, until
from tests.support.tamper import sound
from tests.support.tokens import with_token


def noise(size):
    return random.Random(size).randbytes(size)


def stored(rig):
    return rig.sql("SELECT (SELECT count(*) FROM content), (SELECT count(*) FROM chunk)")[0]


def upload(client, content, digest=None, **headers):
    path = f"/v1/artifacts/{digest or sha256(content).hexdigest()}"
    return json.loads(streams.upload(client.transport(), path, content, headers))


@pytest.mark.parametrize("size", [0, 1, CHUNK, 2 * CHUNK + 1])
def test_bytes_come_back_as_they_went_in(rig, tmp_path, size):
    id, file = rig.claimed(), tmp_path / "rapport-été.bin"
    file.write_bytes(noise(size))
    artifact = artifacts.put(rig.dev, id, file, file.name).artifact
    assert (artifact.size, artifact.digest) == (size, sha256(noise(size)).hexdigest())
    assert b"".join(artifacts.read(rig.qa, artifact)) == noise(size)
    assert rig.qa.artifact.get(id).content == noise(size)
    assert sound(rig).artifacts == 1


def test_the_same_bytes_are_stored_once(rig):
    for id in (rig.claimed(), rig.claimed()):
        upload(rig.dev, noise(CHUNK + 1))
        rig.dev.artifact.put(id, "a", content=noise(CHUNK + 1))
    rig.advance("1h")
    assert stored(rig) == (1, 2) and rig.dev.artifact.get(id).content == noise(CHUNK + 1)


def test_a_large_file_passes_through_in_little_memory(rig, tmp_path):
    id, file = rig.claimed(), tmp_path / "large"
    file.write_bytes(noise(24 << 20))
    tracemalloc.start()
    try:
        artifact = artifacts.put(rig.dev, id, file, "large").artifact
        assert sum(map(len, artifacts.read(rig.dev, artifact))) == 24 << 20
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    with refused("too_large"):
        rig.dev.artifact.get(id)


@pytest.mark.parametrize("how", ["the caller leaves", "it stalls", "the daemon stops"])
def test_an_interrupted_upload_holds_up_nobody_and_leaves_nothing(rig, how):
    with closing(socket.socket(socket.AF_UNIX)) as caller:
        caller.connect(rig.home.socket())
        head = f"POST /v1/artifacts/{'0' * 64} HTTP/1.1\r\nHost: rigd\r\nContent-Length: {1 << 25}"
        caller.sendall(f"{head}\r\n\r\n".encode() + noise(20 * CHUNK))
        until(lambda: stored(rig) == (1, 20))
        rig.dev.queue.complete(rig.claimed())
        if how == "it stalls":
            rig.advance("11m")
            caller.sendall(noise(CHUNK))
            assert b"upload_lost" in caller.recv(1000)
        elif how == "the daemon stops":
            rig.restart()
    until(
        lambda: rig.advance("11m" if how == "the daemon stops" else "1s") or stored(rig) == (0, 0)
    )


def test_an_upload_that_no_row_takes_is_swept(rig):
    digest = upload(rig.dev, b"orphan")["digest"]
    rig.advance("11m")
    assert stored(rig) == (0, 0)
    with refused("content_missing"):
        rig.dev.artifact.put(rig.claimed(), "a", digest=digest)


def test_bytes_cannot_be_stored_under_another_digest(rig):
    wanted = sha256(b"the real thing").hexdigest()
    with refused("invalid"):
        upload(rig.dev, b"a forgery", wanted)
    with refused("content_missing"):
        rig.dev.artifact.put(rig.claimed(), "a", digest=wanted)
    rig.advance("1s")
    assert stored(rig) == (0, 0)


def test_past_the_limit_it_is_refused_and_nothing_is_stored(rig, tmp_path, monkeypatch):
    id, file = rig.claimed(), tmp_path / "sparse"
    with file.open("wb") as sparse:
        sparse.truncate(limits.ARTIFACT + 1)
    assert "256 MiB" in rig.cli("artifact", "put", id, file, "--as", "dev@shop", code=1).stderr
    with refused("too_large"):
        upload(rig.dev, b"x", **{"Content-Length": str(limits.ARTIFACT + 1)})
    monkeypatch.setattr(limits, "ARTIFACT", 2 * CHUNK)
    with refused("too_large"):
        upload(rig.dev, iter([noise(CHUNK)] * 3), "0" * 64)
    rig.advance("1s")
    assert stored(rig) == (0, 0)


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "-o", "two words", "x" * 61])
@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_name_is_one_harmless_word(rig, name):
    with refused("invalid"):
        rig.dev.artifact.put(rig.claimed(), name, content=b"x")


def test_get_gives_the_latest_of_a_name_or_an_earlier_one_by_digest(rig):
    id = rig.claimed()
    with refused("not_found"):
        rig.qa.artifact.get(id)
    first = rig.dev.artifact.put(id, "a", content=b"one").artifact
    rig.dev.artifact.put(id, "a", content=b"two")
    assert rig.qa.artifact.get(id).content == b"two"
    rig.dev.artifact.put(id, "b", content=b"three")
    with refused("invalid"):
        rig.qa.artifact.get(id)
    assert rig.qa.artifact.get(id, name="a").content == b"two"
    assert rig.qa.artifact.get(id, digest=first.digest[:8]).content == b"one"
    page = rig.qa.artifact.list(id, limit=2)
    rest = rig.qa.artifact.list(id, cursor=page.next_cursor)
    assert [each.name for each in page.items + rest.items] == ["a", "a", "b"]


def test_a_read_token_fetches_and_does_not_store(rig):
    id = rig.claimed()
    artifact = rig.dev.artifact.put(id, "a", content=b"x").artifact
    reader, _ = with_token(rig, "dev@shop", "read")
    assert b"".join(artifacts.read(reader, artifact)) == b"x"
    with refused("out_of_scope"):
        upload(reader, b"y")
    with refused("out_of_scope"):
        reader.artifact.put(id, "a", content=b"y")


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_every_daemon_of_a_shared_store_serves_it(rig, tmp_path):
    id = rig.claimed()
    artifact = rig.dev.artifact.put(id, "a", content=noise(CHUNK + 1)).artifact
    with closing(ClockedRig(tmp_path / "other", rig.settings)) as other:
        other.start()
        assert b"".join(artifacts.read(other.qa, artifact)) == noise(CHUNK + 1)


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_the_commands(rig, tmp_path):
    id, dev = rig.claimed(require=[f"sum,sha256={'0' * 64}"]), ("--as", "dev@shop")
    (tmp_path / "notes.txt").write_text("Hello \x1b[2J")
    assert "notes.txt" in rig.cli("artifact", "put", id, "notes.txt", *dev, cwd=tmp_path).stdout
    piped = rig.cli("artifact", "put", id, "-", "--name", "sum", *dev, input="x", code=4)
    assert "failed: sum is not the file" in piped.stdout
    assert "cannot read" in rig.cli("artifact", "put", id, tmp_path, *dev, code=1).stderr
    assert "notes.txt" in rig.cli("artifact", "list", id).stdout

    get = "artifact", "get", id, "--name", "notes.txt"
    assert rig.cli(*get).stdout == "Hello \x1b[2J"
    rig.cli(*get, "-o", "copy", cwd=tmp_path)
    assert (tmp_path / "copy").read_text() == "Hello \x1b[2J"
    assert "exists" in rig.cli(*get, "-o", "copy", cwd=tmp_path, code=4).stderr
    assert rig.cli_json(*get)["artifact"]["size"] == 10
    screen, terminal = pty.openpty()
    assert rig.spawn(*get, stdout=terminal, stderr=terminal).wait() == 0
    assert os.read(screen, 1000).strip() == rb"Hello \x1b[2J"
    os.close(screen)
    os.close(terminal)
