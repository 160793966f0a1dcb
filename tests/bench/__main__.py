"""`make bench`: every `bench_*` function of this folder. ARGS picks some by part of their name."""

import compileall
import os
import platform
import sqlite3
import sys
from importlib import import_module
from pathlib import Path


def main(wanted):
    for name in [name for name in os.environ if name.startswith("RIG_")]:
        del os.environ[name]
    os.environ["RIG_DESKTOP"] = "0"
    for package in ("rigd", "rigctl"):  # as an installer does
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    print(
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )
    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        for name, bench in vars(import_module(f"tests.bench.{path.stem}")).items():
            chosen = not wanted or any(word in f"{path.stem}.{name}" for word in wanted)
            if name.startswith("bench_") and chosen:
                print(f"\n{path.stem[6:]}.{name[6:]}: {bench.__doc__}", flush=True)
                bench()


if __name__ == "__main__":
    main(sys.argv[1:])
