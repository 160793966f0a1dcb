"""What tokens and TLS cost, and how long a backup and a restore take."""

import os
from functools import partial
from types import SimpleNamespace

from rigctl import AsyncClient
from tests.bench import load
from tests.bench.measure import daemon, medians, process_ms, report, seconds
from tests.support.rig import BIN
from tests.support.tokens import TLS, certify


def bench_tokens_and_tls():
    """life cycles and whole commands, against a declared seat on the socket"""
    with daemon() as rig:
        ca_file = certify(rig.home)
        rig.stop()
        rig.configure(f'listen = "127.0.0.1:0"\n{TLS}')
        url, token = rig.human.daemon.status().daemon.url, rig.human.token.issue(seat="dev").secret
        ways = {
            "declared": {"home": rig.home.path},
            "a token": {"home": rig.home.path, "token": token},
            "a token over TLS": {"url": url, "ca_file": ca_file, "token": token},
        }
        cycles, commands = {}, {}
        for name, options in ways.items():
            way = SimpleNamespace(async_client=partial(AsyncClient, **options))
            cycles[name] = partial(load.through_one_client, way)
            env = rig.environment(**{f"RIG_{key.upper()}": value for key, value in options.items()})
            create = [BIN / "rigctl", "queue", "create", "--destination", "qa", "--body", "Task"]
            commands[name] = partial(process_ms, create, env)
        rates, times = medians(cycles), medians(commands, rounds=15)
    for name in ways:
        report(f"life cycles, {name}", rates[name], "/s")
        report(f"rigctl queue create, {name}", times[name], "ms")


def bench_backup():
    """backup and checked restore of 20,000 closed rows"""
    with daemon() as rig:
        load.through_one_client(rig, 20_000)
        path = rig.home.file("backup")
        report("backup", seconds(partial(rig.cli, "backup", path)), "s")
        size = f"{os.path.getsize(path) >> 20} MiB"
        report("restore", seconds(partial(rig.cli, "restore", path)), "s", note=size)
