"""The progress bars of the runs in flight."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from langchain_customeval.core.row import Row
from langchain_customeval.failures import ErrorKind
from langchain_customeval.messages.usage import Usage
from langchain_customeval.reports.formats import money
from langchain_customeval.store.projects import Project


@contextmanager
def progress_display(wanted: bool | None) -> Iterator[Progress]:
    """Where each run has its bar. By default it shows only in a terminal."""
    console = Console(stderr=True)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}"),
        TimeRemainingColumn(),
        console=console,
        disable=not (console.is_terminal if wanted is None else wanted),
        transient=wanted is None,
        redirect_stdout=False,
        redirect_stderr=False,
        refresh_per_second=4,
        # Rich's 30 seconds may hold no row of a slow judge, or only one burst of them.
        speed_estimate_period=3600,
    )
    progress.start()
    try:
        yield progress
    finally:
        if not progress.disable:
            progress.stop()


class ProgressBar:
    """One run's rows done, rows unscored and cost."""

    def __init__(self, project: Project, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task(project.name, total=project.owed, note="")
        self._spent = Usage()
        self._unscored = 0

    def skip(self) -> None:
        self._progress.advance(self._task)

    def advance(self, rows: list[Row], spent: Usage) -> None:
        if self._progress.disable:
            return
        self._spent.add(spent)
        done = 0
        for row in rows:
            error_kinds = {score.error.kind for score in row.scores.values() if score.error}
            if ErrorKind.PENDING in error_kinds:  # It is saved again once its batch is collected.
                continue
            done += 1
            if error_kinds:
                self._unscored += 1
        note = f"{self._unscored} unscored, {money(self._spent.cost)}"
        self._progress.update(self._task, advance=done, note=note)
