"""One request to the viewer, and what its pages share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from langchain_customeval.analysis.compare import Comparison, compare
from langchain_customeval.analysis.setups import compare_setups
from langchain_customeval.failures import InputError
from langchain_customeval.reports import pages
from langchain_customeval.reports.changed import Setups
from langchain_customeval.reports.lines import Lines
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.store.store import Store
from langchain_customeval.viewer.metadata import (
    PREFIX,
    Where,
    columns_of,
    rows_where,
    suggested_splits,
)
from langchain_customeval.viewer.row_query import RowQuery, read_number, select


class Site:
    """A store, and the latest results that were slow to work out.

    `root` is the path that every link starts with.
    """

    def __init__(self, store: Store, root: str) -> None:
        self.store = store
        self.root = root
        self._experiment = lru_cache(8)(lambda project_id: Experiment(store, project_id))
        # The revisions are in the keys, so that a change to an experiment ends their use.
        self._compared = lru_cache(2)(
            lambda old, new, margin, where, _: compare(
                rows_where(old, where), rows_where(new, where), margin
            )
        )
        self._setups = lru_cache(2)(lambda old, new, _: compare_setups(old, new))
        self._selected = lru_cache(4)(lambda experiment, query, _: select(experiment, query))

    def experiment(self, project_id: str) -> Experiment:
        found = self.store.projects.find(ids=[project_id])
        if not (found and found[0].is_experiment):
            raise NotFoundError("There is no such experiment. It may have been deleted.")
        return self._experiment(project_id)

    def compare(
        self, old: Experiment, new: Experiment, margin: float | None, where: Where
    ) -> Comparison:
        revisions = old._project.revision, new._project.revision
        return self._compared(old, new, margin, where, revisions)

    def setups(self, old: Experiment, new: Experiment) -> Setups:
        return self._setups(old, new, (old._project.revision, new._project.revision))

    def select(self, experiment: Experiment, query: RowQuery) -> Integers:
        """The numbers of the rows that a list shows, in its order."""
        if query.cause:  # which can be named anew without a change to the experiment
            return select(experiment, query)
        return self._selected(experiment, query, (experiment._project.revision, experiment.state))

    def pairwise_results(self, *project_ids: str) -> list[dict[str, Any]]:
        """The runs of `evaluate_comparative` that had all of these experiments."""
        made = self.store.datasets.comparisons()
        return [
            comparison
            for comparison in made
            if set(project_ids) <= set(comparison["experiment_ids"])
        ]


@dataclass(frozen=True)
class Paging:
    """`part` picks this page's items."""

    page: int
    pages: int
    part: slice


@dataclass(frozen=True)
class MetadataMenu:
    """What a page shows, filters and splits by, and offers to.

    Attributes:
        columns: Every column with its values, once the menu is open.
    """

    shown: list[str]
    where: dict[str, str]
    split: str
    suggested: list[str]
    columns: dict[str, list[str]] | None


@dataclass(frozen=True)
class Visit:
    site: Site
    request: web.Request
    form: Mapping[str, str]

    @property
    def path(self) -> Mapping[str, str]:
        """The named parts of the address."""
        return self.request.match_info

    def experiment(self) -> Experiment:
        return self.site.experiment(self.path["project"])

    def text(self, name: str) -> str:
        """A query parameter's last value, or "" without one."""
        return self.request.query.getall(name, [""])[-1]

    def number(self, name: str) -> float | None:
        return read_number(name, self.text(name))

    def whole_number(self, name: str) -> int | None:
        number = self.number(name)
        if number is not None and not number.is_integer():
            raise InputError(f"{name} must be a whole number, not {self.text(name)!r}.")
        return None if number is None else int(number)

    def row_query(self) -> RowQuery:
        texts = {name: self.text(name) for name in RowQuery._fields if name != "where"}
        return RowQuery(**texts, where=self.where)

    @property
    def where(self) -> Where:
        names = dict.fromkeys(name for name in self.request.query if name.startswith(PREFIX))
        values = {name.removeprefix(PREFIX): self.text(name).strip() for name in names}
        return tuple((name, value) for name, value in values.items() if value)

    def metadata_menu(self, experiments: Sequence[Experiment], lines: Lines) -> MetadataMenu:
        where = dict(self.where)
        split = self.text("split")
        shown = [*self.request.query.getall("col", []), *filter(None, [split])]
        suggested = [name for name in suggested_splits(lines.samples) if name not in where]
        columns = columns_of(experiments) if self.text("menu") else None
        return MetadataMenu(list(dict.fromkeys(shown)), where, split, suggested, columns)

    def paging(self, count: int, size: int) -> Paging:
        pages = max(1, math.ceil(count / size))
        page = min(max(1, self.whole_number("page") or 1), pages)
        return Paging(page, pages, slice((page - 1) * size, page * size))

    def link(self, **changes: object) -> str:
        """This page's query with some changes. An empty value leaves its parameter out."""
        kept = [pair for pair in self.request.query.items() if pair[0] not in changes]
        return "?" + urlencode([pair for pair in (*kept, *changes.items()) if pair[1] != ""])

    def render(self, template: str, *, status: int = 200, **values: Any) -> web.Response:
        parameters = list(self.request.query.items())
        html = pages.render(
            template, root=self.site.root, link=self.link, parameters=parameters, **values
        )
        return web.Response(text=html, status=status, content_type="text/html")

    def redirect(self, path: str, **query: object) -> web.Response:
        location = self.site.root + path + (f"?{urlencode(query)}" if query else "")
        return web.Response(status=303, headers={"Location": location})
