"""`rigctl demo`: real client processes play a small team, in a home that is thrown away."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import click

from rigctl import process
from rigctl.cli import text
from rigctl.cli.board import open_in_browser
from rigctl.cli.commands import Cli, handwritten
from rigctl.errors import RigError
from rigctl.home import Home
lazy from rigctl import Client
lazy from rigctl.cli.demo_crew import Crew

PACE = 2  # seconds between the moves of the team on the board


class Team:
    """Runs `rigctl` as the demo's seats, and narrates."""

    def __init__(self, home: Home, *, narrate: bool) -> None:
        self.home = home
        self.narrate = narrate
        self.commands = 0
        self._prompts: dict[subprocess.Popen[str], str] = {}

    def tell(self, words: str) -> None:
        if self.narrate:
            text.say(words)
            sys.stdout.flush()

    def scene(self, title: str) -> None:
        self.tell(f"\n== {title}")

    def start(self, seat: str, line: str) -> subprocess.Popen[str]:
        self.commands += 1
        client = subprocess.Popen(
            [sys.executable, "-P", "-m", "rigctl", *shlex.split(line)],
            env=os.environ | {"RIG_SEAT": seat},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self._prompts[client] = f"{seat}$ rigctl {line}"
        return client

    def finish(self, client: subprocess.Popen[str], *allowed: int) -> str:
        self.tell(self._prompts.pop(client))
        output = client.communicate(timeout=60)[0]
        self.tell("".join(f"  {line}" for line in output.splitlines(keepends=True)).rstrip())
        expect(client.returncode in (allowed or (0,)), f"a command failed: {output.strip()}")
        return output

    def run(self, seat: str, line: str, *allowed: int) -> str:
        return self.finish(self.start(seat, line), *allowed)

    def row(self, seat: str, line: str) -> str:
        """Run a command, and return the short id of the last row that it names."""
        ids = [word for word in self.run(seat, line).split() if word.startswith("qitem-")]
        return text.short(ids[-1])

    def state(self, id: str) -> str:
        narrate, self.narrate = self.narrate, False
        shown = json.loads(self.run("human", f"queue show {id} --json"))
        self.narrate = narrate
        return str(shown["item"]["state"])


def expect(condition: bool, otherwise: str) -> None:
    if not condition:
        raise RigError("demo_failed", f"the demo went wrong: {otherwise}")


@contextmanager
def throwaway_team(*, narrate: bool) -> Iterator[Team]:
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that they too clean up
        signal.signal(number, signal.default_int_handler)
    for name in [name for name in os.environ if name.startswith("RIG_")]:
        del os.environ[name]  # the user's own seat, token and database are not the demo's
    with tempfile.TemporaryDirectory(prefix="rigd-demo-") as folder:
        os.environ.update(RIG_HOME=folder, RIG_DESKTOP="0")
        try:
            yield Team(Home(folder), narrate=narrate)
        finally:
            process.stop(Home(folder))


def play(team: Team) -> list[str]:
    """The whole story. Returns the ids of its rows."""
    team.scene("A team of three agents and you. The daemon starts by itself.")
    team.run("human", "seat add lead@shop dev@shop qa@shop")
    work = team.row("lead@shop", "queue create --destination dev --body 'Add search to the shop'")

    team.scene("Two workers of one seat race for the row. One wins.")
    racers = {w: team.start("dev@shop", f"queue claim {work} --worker {w}") for w in ("a", "b")}
    for racer in racers.values():
        team.finish(racer, 0, 4)
    winners = [worker for worker, racer in racers.items() if racer.returncode == 0]
    expect(len(winners) == 1, f"{len(winners)} workers won the claim")
    mine = f"{work} --worker {winners[0]}"

    team.scene("Work is parked only with a wake.")
    team.run("dev@shop", f"queue block {mine} --on external:CI", 1)
    team.run(
        "dev@shop",
        f"queue block {mine} --on external:CI --wake-after 1s --continuation 'Read the CI log'",
    )
    team.run("dev@shop", "wait --timeout 30s")

    team.scene("It needs a person, and only a person can open that gate.")
    team.run(
        "dev@shop",
        f"queue block {mine} --on human --summary 'Match any word, or the whole phrase?' "
        "--evidence-ref docs/search.md --option any --option phrase",
    )
    team.run("dev@shop", f"queue resolve {work} --decision any", 5)

    pid = process.lock_holder(team.home)
    team.scene(f"The daemon (pid {pid}) is killed. The next command restarts it; nothing is lost.")
    assert pid
    os.kill(pid, signal.SIGKILL)
    while process.lock_holder(team.home):
        time.sleep(0.01)
    expect(work in team.run("human", "view show escalations"), "the question was lost")
    team.run("human", f"queue resolve {work} --decision 'Any word'")
    expect("Any word" in team.run("dev@shop", "wait --timeout 30s"), "the decision was lost")

    team.scene("A handoff closes one row and opens the next, in one transaction.")
    review = team.row("dev@shop", f"queue handoff {mine} --to qa --note 'Ready to check'")
    team.run("qa@shop", "brief")
    team.run("qa@shop", "queue claim --next")
    team.run("lead@shop", "view show pickup")
    team.run("qa@shop", f"queue complete {review} --note 'Search works'")

    team.scene("Whoever asked for the work hears how it ended, and history has every step.")
    team.run("lead@shop", "wait --timeout 30s")
    team.run("lead@shop", "queue list -a")
    team.run("lead@shop", f"queue transitions {work}")
    states = team.state(work), team.state(review)
    expect(states == ("handed-off", "done"), f"the rows ended {states}")
    return [work, review]


def on_the_board(cli: Cli, *, no_open: bool) -> None:
    with throwaway_team(narrate=not (cli.json or cli.quiet)) as team, suppress(KeyboardInterrupt):
        connect = cache(lambda seat, worker=None: Client(seat, worker=worker))
        crew = Crew(connect, team.tell)
        crew.stage()
        reply = connect("human").board.open()
        team.tell("A team of four agents is at work, and two of them have a question for you:\n")
        if cli.json:
            cli.report(reply, "")
        else:
            text.say(reply.board.url)
        sys.stdout.flush()
        team.tell(f"\nFor another link: RIG_HOME={shlex.quote(team.home.path)} rigctl board")
        team.tell("Ctrl-C ends the demo and removes its home.\n")
        if not (no_open or cli.json):
            open_in_browser(reply.board.url)
        while True:
            time.sleep(PACE)
            crew.step()


@handwritten(
    "demo",
    click.Option(["--board"], is_flag=True, help="Keep a team running on the board, until Ctrl-C."),
    click.Option(["--no-open"], is_flag=True, help="With --board: only print the link."),
)
def demo(cli: Cli, board: bool, no_open: bool) -> None:
    """Watch a small team at work. It takes seconds, and leaves nothing behind."""
    if board:
        on_the_board(cli, no_open=no_open)
        return
    began = time.monotonic()
    with throwaway_team(narrate=not (cli.json or cli.quiet)) as team:
        rows = play(team)
    seconds = round(time.monotonic() - began, 1)
    cli.report(
        {"demo": {"rows": rows, "commands": team.commands, "seconds": seconds}},
        f"\nThat was {team.commands} commands in {seconds} s. The demo's home has been removed.",
    )
