"""`rigctl doctor`. It starts nothing and changes nothing, so it works when nothing else does."""

import os
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob

import click
from msgspec import convert

from rigctl import __version__, process
from rigctl.agents.clients import CLIENTS
from rigctl.agents.setup import set_up
from rigctl.api.control import ControlApi, Overdue, Whoami
from rigctl.api.view import ShowView, ViewApi
from rigctl.cli.commands import Cli, handwritten
from rigctl.cli.daemon import probe
from rigctl.cli.text import say
from rigctl.errors import RigError
from rigctl.findings import Finding, Report, failed, report_of
from rigctl.home import Home

LITTLE_ROOM = 256 << 20
NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse.sshfs", "ceph")
RESTART = "rigctl daemon stop; the next command starts it again"


@handwritten("doctor")
def doctor(cli: Cli) -> None:
    """Check the home, config, store, daemon and work, and say how to fix what is wrong.

    It exits 1 if a check fails. Warnings do not change the exit code.
    """
    findings = []
    for finding in _findings(cli):
        findings.append(finding)
        if not cli.json and not (cli.quiet and finding.status == "ok"):
            say(str(finding))
    report = report_of(findings)
    if cli.json:
        cli.report(report, "")
    click.get_current_context().exit(0 if report.ok else 1)


def _findings(cli: Cli) -> Iterator[Finding]:
    if not os.environ.get("RIG_URL"):
        home = Home()
        for name, check in (("home", _home), ("config", _setup), ("log", _log)):
            try:
                yield from check(home)
            except RigError as error:
                yield failed(name, error, "reinstall rigd")
            except OSError as error:
                message = f"cannot use {error.filename or home.path}: {error.strerror}"
                yield Finding(name, "fail", message, "correct RIG_HOME, or its owner and mode")
                break
    yield from _agents()
    try:
        yield from _daemon(cli)
    except RigError as error:
        yield failed(
            "daemon" if error.status >= 500 else "caller",
            error,
            "correct that variable, or unset it",
        )


def _home(home: Home) -> Iterator[Finding]:
    home.socket()
    if not os.path.lexists(home.path):
        above = home.path
        while not os.path.lexists(above):
            above = os.path.dirname(above)
        if os.path.isdir(above) and os.access(above, os.W_OK):
            yield Finding("home", "ok", f"{home.path} will be made on first use")
        else:
            yield Finding("home", "fail", f"{home.path} cannot be made", "change RIG_HOME")
        return
    os.listdir(home.path)
    found, quoted = os.stat(home.path), shlex.quote(home.path)
    if found.st_uid != os.getuid():
        yield Finding("home", "fail", f"{home.path} is another user's", "change RIG_HOME")
    elif found.st_mode & 0o777 != 0o700:
        message = f"{home.path} has the mode {found.st_mode & 0o777:o}"
        yield Finding("home", "warn", message, f"chmod 700 {quoted}")
    else:
        yield Finding("home", "ok", home.path)
    if (free := shutil.disk_usage(home.path).free) < LITTLE_ROOM:
        yield Finding("home", "warn", f"its disk has {free >> 20} MiB free", "free some space")
    if (system := _file_system(home.path)).startswith(NETWORK_FILE_SYSTEMS):
        message = f"it is on {system}, where locks and SQLite are not safe"
        yield Finding("home", "fail", message, "move RIG_HOME to a local disk")
    for copy in sorted(glob(f"{escape(home.database)}.*")):
        message = f"{copy} is an old copy of the store, which keeps even redacted text"
        yield Finding(
            "home", "warn", message, f"once you do not need it: rm -r {shlex.quote(copy)}"
        )


def _file_system(path: str) -> str:
    """Its type, where the system has a list of mounts to read."""
    if not os.path.exists("/proc/mounts"):
        return ""
    device = os.stat(path).st_dev
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        for line in mounts:
            if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return line.partition(" - ")[2].split()[0]
    return ""


def _setup(home: Home) -> Iterator[Finding]:
    yield from convert(process.ask_rigd(home, "check"), Report).findings
    running = process.lock_holder(home) and os.path.exists(home.config)
    if running and os.path.getmtime(home.config) > os.path.getmtime(home.lock):
        yield Finding("config", "warn", "it has changed since the daemon started", RESTART)


def _log(home: Home) -> Iterator[Finding]:
    if not os.path.exists(home.log):
        return
    since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() - 86_400))
    with open(home.log, encoding="utf-8", errors="replace") as log:
        errors = [line for line in log if line[23:30] == " ERROR " and line >= since]
    if errors:
        message = f"errors in the last day: {len(errors)}; the latest: {errors[-1][30:130].strip()}"
        yield Finding("log", "warn", message, "see why: rigctl daemon logs")


def _agents() -> Iterator[Finding]:
    """Hooks name their program by its whole path, so moving rigd breaks them without a sound."""
    for name, settings in CLIENTS.items():
        with suppress(RigError):  # the client's own settings are its to complain of
            client = settings(None)
            if all(c.action == "keep" for c in set_up(client, remove=True, dry_run=True)):
                continue
            if all(c.action == "keep" for c in set_up(client, remove=False, dry_run=True)):
                yield Finding("agents", "ok", f"{name} is set up")
            else:
                message = f"{name} is set up in part, or for another copy of rigd"
                yield Finding("agents", "warn", message, f"rigctl setup {name}")


def _daemon(cli: Cli) -> Iterator[Finding]:
    endpoint = cli.transport.endpoint
    autostart = endpoint.autostart
    try:
        daemon = probe(cli).daemon
    except RigError as error:
        if error.code != "not_running" or endpoint.remote:
            raise
        if autostart:
            yield Finding("daemon", "ok", "not running; the next command starts it")
        else:
            yield Finding("daemon", "fail", "not running, and RIG_AUTOSTART is 0", error.hint)
        return
    about = f"rigd {daemon.version}, pid {daemon.pid}, at {endpoint.place}"
    if daemon.version == __version__:
        yield Finding("daemon", "ok", about)
    else:
        fix = "install the same version on both machines" if endpoint.remote else RESTART
        yield Finding("daemon", "warn", f"{about}, but rigctl is {__version__}", fix)
    yield from _work(cli)


def _work(cli: Cli) -> Iterator[Finding]:
    me = cli.call(ControlApi.whoami, Whoami())
    yield Finding("caller", "ok", f"{me.seat} ({me.auth})")
    stuck = cli.call(ViewApi.show, ShowView("stuck", all_rigs=True))
    unheard = cli.call(ControlApi.undelivered, Overdue(all_rigs=True))
    troubles = [
        (len(stuck.rows), stuck.truncated, "stuck", "rigctl view show stuck -A"),
        (len(unheard.items), unheard.truncated, "undelivered", "rigctl queue undelivered -A"),
        (me.waiting_on_you, False, "waiting on you", "rigctl view show escalations -A"),
    ]
    for count, more, what, command in troubles:
        if count:
            yield Finding("work", "warn", f"rows {what}: {count}{'+' * more}", f"see {command}")
    if not any(count for count, *_ in troubles):
        yield Finding("work", "ok", "nothing is stuck")
