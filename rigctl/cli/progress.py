"""The progress bar of commands that may take long. It is on standard error, and leaves no trace."""

lazy from rich.console import Console
lazy from rich.progress import Progress


def new_bar() -> Progress:
    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
