"""Putting what a command left on its row, and waiting until that has been judged."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from rigctl import artifacts
from rigctl.api.item import Item
from rigctl.client import Client


def hand_in(
    client: Client, item: Item, folder: Path, pace: float, carry_on: Callable[[], bool]
) -> bool:
    """`carry_on` is called every `pace` seconds to keep the claim. False if it said to stop."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        with ThreadPoolExecutor(1) as thread:  # a large file may take longer than a lease
            fields = {"attempt": item.attempt, "directory": os.getcwd(), "wait": 0}
            upload = thread.submit(artifacts.put, client, item.id, path, path.name, **fields)
            while wait([upload], pace).not_done:
                carry_on()
        upload.result()
    while item.requires:
        checked = client.queue.check(item.id, wait=pace, verdicts=True)
        if checked.met or any(each.state in ("missing", "failed") for each in checked.requirements):
            break
        if not carry_on():
            return False
    return True
