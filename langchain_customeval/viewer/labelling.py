"""Labelling: a random sample without the judge's score in sight, or a row that was chosen."""

from collections import Counter
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

import numpy as np
from aiohttp import web

from langchain_customeval.core.fields import CONTEXT_NAMES
from langchain_customeval.core.label import YES_OR_NO, Label, LabelScale
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.failures import InputError
from langchain_customeval.labels.calibrate import calibrate_stored
from langchain_customeval.labels.people import KeyLabels, of_every_key
from langchain_customeval.labels.questions import Question, question_for
from langchain_customeval.messages.text import display_text
from langchain_customeval.reports import judge_tables, label_tables
from langchain_customeval.reports.rows import RowView
from langchain_customeval.reports.table import Table
from langchain_customeval.results import label_samples, labelling
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.label_values import is_a_word, read_answer
from langchain_customeval.smith.importer import author_of, is_from_a_person
from langchain_customeval.stats.columns import Mask
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.viewer.visit import Visit

_AUTHOR_COOKIE = "customeval_author"
_COOKIE_SECONDS = 365 * 24 * 3600
_PAST_THE_END = -1
_STEPS_BACK = 20
_MOST_READ_FOR_A_SUMMARY = 500


def _author(visit: Visit) -> str | None:
    """The name in the form that was sent, or else the one that this browser last sent."""
    name = visit.form.get("author", unquote(visit.request.cookies.get(_AUTHOR_COOKIE, "")))
    return name.strip() or None


def _own(labels: list[Label], author: str | None) -> Label | None:
    return next((label for label in labels if label.author == author), None)


@dataclass(frozen=True)
class _Queue:
    """The rows of a sample in their order, for one person.

    Attributes:
        is_labelled: For each of the `numbers`, whether a label of theirs holds for it.
        is_repeat: Whether that label also holds for an earlier row, so that this one is not shown.
    """

    numbers: Integers
    is_labelled: Mask
    is_repeat: Mask

    @classmethod
    def of(cls, visit: Visit, labels: KeyLabels) -> "_Queue":
        numbers = label_samples.in_order(visit.experiment()._grid, _sample(visit), labels.key)
        author = _author(visit)
        own = {row: label for row, given in labels.by_row.items() if (label := _own(given, author))}
        is_labelled = np.isin(numbers, list(own))
        firsts: dict[Label, int] = {}
        for number in numbers[is_labelled].tolist():
            firsts.setdefault(own[number], number)
        return cls(numbers, is_labelled, is_labelled & ~np.isin(numbers, list(firsts.values())))

    def _place(self, number: int) -> int:
        return int(np.flatnonzero(self.numbers == number).min(initial=len(self.numbers)))

    def before(self, number: int) -> int | None:
        place = self._place(number)
        earlier = self.numbers[:place][~self.is_repeat[:place]]
        return int(earlier[-1]) if len(earlier) else None

    def after(self, number: int | None, passing: Mask) -> int:
        """The next row, or with None the first, that is not among those to pass over."""
        start = 0 if number is None else self._place(number) + 1
        later = self.numbers[start:][~passing[start:]]
        return int(later[0]) if len(later) else _PAST_THE_END


def _sample(visit: Visit) -> str:
    return visit.text("sample").strip() or label_samples.SHARED


def _trail(visit: Visit) -> list[str]:
    """The numbers of the rows that were shown before this one, which Back goes through."""
    return visit.text("seen").split()


def _onward(visit: Visit, shown: int, number: int) -> str:
    """The address of the next row."""
    return visit.link(row=number, seen=" ".join([*_trail(visit), str(shown)][-_STEPS_BACK:]))


def _back(visit: Visit, queue: _Queue, shown: int) -> str | None:
    if trail := _trail(visit):
        return visit.link(row=trail[-1], seen=" ".join(trail[:-1]))
    number = queue.before(shown)
    return None if number is None else visit.link(row=number)


def show(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    grid = experiment._grid
    keys = list(dict.fromkeys([*grid.metrics, *labelling.by_key(experiment)]))
    key = visit.text("key").strip() or next(iter(keys), "overall")
    labels = KeyLabels.of(experiment, key)
    chosen = LabelScale.parse(visit.text("scale")) if visit.text("scale") else None
    question = question_for(grid, key, labels.tally, chosen)
    queue = _Queue.of(visit, labels)
    number = visit.whole_number("row")
    if number is None:
        number = queue.after(None, queue.is_labelled)
    row = None if number == _PAST_THE_END else labelling.row_of(experiment, number)
    author = _author(visit)
    on_row = [label for label in row.all_labels if label.key == key] if row else []
    own = _own(on_row, author)
    return visit.render(
        "label",
        project=grid.project,
        keys=list(dict.fromkeys([*keys, key])),
        question=question,
        view=row and RowView(_blind(row, question.metric), [question.metric]),
        author=author,
        sample=_sample(visit),
        own=own,
        # Other people's labels would sway this one, so they show once it is given.
        others=[label for label in on_row if own and label is not own],
        back=_back(visit, queue, number),
        onward=_onward(
            visit, number, queue.after(number, queue.is_repeat if own else queue.is_labelled)
        ),
        total=int(np.sum(~queue.is_repeat)),
        labelled=int(np.sum(queue.is_labelled & ~queue.is_repeat)),
        figures=_figures(experiment, labels),
    )


def _blind(row: Row, metric: Metric) -> Row:
    """The row without what evaluators said, and with the reference that this metric read."""
    keys = metric.field_keys
    expected = row.expected
    if keys.reference:
        fields = expected if isinstance(expected, dict) else {}
        expected = {name: fields[name] for name in (*CONTEXT_NAMES, keys.context) if name in fields}
        if (reference := row.texts(keys)["reference"]) is not None:
            expected[keys.reference] = reference
    return replace(row, scores={}, expected=expected)


def _figures(experiment: Experiment, labels: KeyLabels) -> list[Table]:
    if not (labels.by_row or labels.strays):
        return []
    people = [labels.to_dict()]
    if labels.key not in experiment._grid.metrics:
        return label_tables.labels(people)
    try:
        figures = judge_tables.calibration(calibrate_stored(experiment, labels.key).to_dict())[0]
    except InputError as error:  # The page is where such labels are mended.
        figures = Table(notes=[str(error)])
    return [figures, *label_tables.agreement(people)]


def _apply_form(visit: Visit, number: int, sample: str | None) -> bool:
    """Save or remove the label of each question that was answered. True if one was saved."""
    experiment = visit.experiment()
    form = visit.form
    author = _author(visit)
    is_saved = False
    with experiment.store.database.transaction():
        for place in [name.removeprefix("key.") for name in form if name.startswith("key.")]:
            key = form[f"key.{place}"]
            if f"remove.{place}" in form:
                labelling.remove(experiment, number, key, [author])
            elif answer := form.get(f"answer.{place}") or form.get(f"typed.{place}"):
                scale = LabelScale.parse(form.get(f"scale.{place}", ""))
                if is_a_word(answer) and not scale.verdicts:  # Yes and No beside a field
                    scale = YES_OR_NO
                labelling.add(
                    experiment,
                    number,
                    key,
                    scale,
                    read_answer(answer, scale),
                    author=author,
                    comment=form.get("comment"),
                    sample=sample,
                )
                is_saved = True
    return is_saved


def _redirect(visit: Visit, path: str) -> web.Response:
    """To a page of the experiment. The browser keeps the person's name."""
    response = visit.redirect(f"/e/{visit.experiment().id}{path}")
    name = quote(_author(visit) or "")
    response.set_cookie(_AUTHOR_COOKIE, name, max_age=_COOKIE_SECONDS, samesite="Strict")
    return response


def save(visit: Visit) -> web.Response:
    """Save a label and go on to the next row without one. After any other change, stay."""
    number = visit.whole_number("row")
    if number is None:
        raise InputError("No row was named.")
    if not _apply_form(visit, number, _sample(visit)):
        return _redirect(visit, "/label" + visit.link())
    queue = _Queue.of(visit, KeyLabels.of(visit.experiment(), visit.form.get("key.0", "")))
    following = queue.after(number, queue.is_labelled)
    return _redirect(visit, "/label" + _onward(visit, number, following))


def save_on_row(visit: Visit) -> web.Response:
    number = int(visit.path["number"])
    _apply_form(visit, number, None)
    return _redirect(visit, f"/rows/{number}")


@dataclass(frozen=True)
class Summary:
    """The keys that have labels, and their figures unless those would slow the page."""

    keys: list[str]
    tables: list[Table]


def of_experiment(experiment: Experiment) -> Summary:
    """What `summary` in label_parts.html draws."""
    if len(labelling.labelled_numbers(experiment)) > _MOST_READ_FOR_A_SUMMARY:
        return Summary(experiment.store.labels.keys(experiment.id), [])
    keys = of_every_key(experiment)
    return Summary([one["key"] for one in keys], label_tables.labels(keys))


@dataclass(frozen=True)
class Controls:
    """Each question about a row with this person's label, and feedback that has no score."""

    number: int
    author: str | None
    questions: list[tuple[Question, Label | None]]
    remarks: Table


def of_row(visit: Visit, experiment: Experiment, row: Row) -> Controls:
    """What `controls` in label_parts.html draws."""
    grid = experiment._grid
    author = _author(visit)
    criteria = [*experiment.store.labels.keys(experiment.id), *row.labels]
    place = int(np.searchsorted(grid.numbers, row.number))
    questions = []
    for key in dict.fromkeys([*grid.metrics, *criteria]):
        on_row = [label for label in row.all_labels if label.key == key]
        if on_row or label_samples.labellable(grid, key)[place]:
            given = labelling.given_here(experiment, key) or Counter(
                labelling.answers(grid, key, on_row).values()
            )
            questions.append((question_for(grid, key, given), _own(on_row, author)))
    return Controls(row.number, author, questions, _remarks(experiment, row))


def _remarks(experiment: Experiment, row: Row) -> Table:
    feedback = experiment.store.inbox.feedback(runs=[row.run_id]) if row.run_id else []
    rows = [
        [
            entry["key"],
            display_text(entry.get("value") or entry.get("correction")),
            entry.get("comment") or "",
            author_of(entry) or label_tables.UNNAMED,
        ]
        for entry in feedback
        if is_from_a_person(entry) and entry.get("score") is None
    ]
    return Table("Feedback without a score", ["key", "value", "comment", "by"], rows)


def lost_label(request: web.Request) -> str | None:
    """The heading of an error page, if the request was to save a label."""
    is_label = request.method == "POST" and request.path.endswith("/label")
    return "The label was not saved" if is_label else None


STATIC = {"label.css": "text/css", "label.js": "text/javascript"}
PAGES = {"/e/{project}/label": show}
FORMS = {"/e/{project}/label": save, r"/e/{project}/rows/{number:\d{1,9}}/label": save_on_row}
