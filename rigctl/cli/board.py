"""`rigctl board`."""

import os
import subprocess
import sys
from urllib.parse import urlsplit

import click

from rigctl.api.board import BoardApi, CloseBoard, OpenBoard
from rigctl.cli import text
from rigctl.cli.commands import Cli, handwritten


def open_in_browser(url: str) -> None:
    """In a process apart: some launchers wait for the browser, and a text browser has no tty."""
    subprocess.Popen(
        [sys.executable, "-P", "-m", "webbrowser", "-t", url],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TERM": ""},  # or it would start lynx, which would use the link up
        start_new_session=True,
    )


@handwritten(
    "board",
    click.Option(["--no-open"], is_flag=True, help="Only print the link."),
    click.Option(["--stop"], is_flag=True, help="Turn the board off, and sign everyone out."),
)
def board(cli: Cli, no_open: bool, stop: bool) -> None:
    """Open the web board, where you see what needs you and answer. People only."""
    if stop:
        closed = cli.call(BoardApi.close, CloseBoard())
        cli.report(closed, "The board is off." if closed.was_on else "The board was not on.")
        return
    reply = cli.call(BoardApi.open, OpenBoard())
    link = reply.board
    if cli.json:
        cli.report(reply, "")
        return
    text.say(link.url)
    # From here, the link's address would be this machine's, and some other program's port.
    elsewhere = link.loopback and cli.transport.endpoint.remote is not None
    if not cli.quiet:
        text.warn(f"It acts as {link.seat}, works once, and expires {text.ago(link.expires_at)}.")
        if elsewhere:
            port = urlsplit(link.url).port
            text.warn(f"The board is on the daemon's machine: ssh -L {port}:127.0.0.1:{port} HOST")
    if not (no_open or elsewhere):
        open_in_browser(link.url)
