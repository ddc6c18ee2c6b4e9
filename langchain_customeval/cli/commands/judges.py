"""The commands that measure and improve a judge."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from langchain_customeval.cli import options
from langchain_customeval.cli.sources import open_source

_LabelScale = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The labels' own scale.")
]


def calibrate(
    source: options.Source,
    *,
    evaluators: options.Evaluators = None,
    labels: Annotated[
        str | None,
        Option(
            help="A column or a file. By default, the stored labels or a 'label' or 'human' column."
        ),
    ] = None,
    key: options.Key = None,
    label_scale: _LabelScale = None,
    threshold: Annotated[
        float | None, Option(help="The score from which the judge says yes.  [default: mid-scale]")
    ] = None,
    sample: Annotated[
        Path | None, Option(metavar="FILE", help="Write a random sample to label, and stop.")
    ] = None,
    sample_name: Annotated[
        str, Option(metavar="NAME", help="Another name draws other rows for that sample.")
    ] = "shared",
    rows: Annotated[int, Option(min=1, help="The size of that sample, or of an audit's.")] = 100,
    audit: Annotated[
        bool, Option("--audit", help="Also test the judge for noise and bias.")
    ] = False,
    versus: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another judge to set beside it. Repeatable.")
    ] = None,
    model: options.Model = None,
    data_options: options.DataOptions,
    store: options.Store = options.STORE,
    as_json: options.Json = False,
) -> None:
    """Measure a judge against people's labels, and correct its mean."""
    from langchain_customeval import InputError
    from langchain_customeval.cli.calibrating import Calibrator
    from langchain_customeval.cli.catalogue import build_from_texts

    if [bool(versus), bool(sample), audit].count(True) > 1:
        raise InputError("Give only one of --versus, --sample and --audit.")
    judge = build_from_texts(evaluators, model)
    data = open_source(source, store, data_options)
    calibrator = Calibrator(data, labels, key, threshold, store, as_json, label_scale)
    if versus:
        judges = {" ".join(evaluators or [source]): judge}
        judges |= {text: build_from_texts([text], model) for text in versus}
        raise Exit(calibrator.compare(judges))
    if sample:
        raise Exit(calibrator.write_sample(judge, sample, rows, sample_name))
    raise Exit(calibrator.measure(judge, audit_rows=rows if audit else None))


def align(
    source: options.Source,
    *,
    evaluators: options.Evaluators = None,
    labels: Annotated[str | None, Option(help="A column or, for an experiment, a file.")] = None,
    key: options.Key = None,
    label_scale: _LabelScale = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Where an improved judge goes.")
    ] = None,
    model: options.Model = None,
    data_options: options.DataOptions,
    max_cost: options.MaxCost = None,
    cache: options.Cache = True,
    store: options.Store = options.STORE,
    as_json: options.Json = False,
) -> None:
    """Bring a judge closer to people's labels, and test that on labels that it has not seen."""
    import langchain_customeval as ce
    from langchain_customeval.cli.catalogue import build_from_texts
    from langchain_customeval.cli.output import STATUS, say, show
    from langchain_customeval.evaluators.judges.saved import check_saveable
    from langchain_customeval.reports import judge_tables

    judges = build_from_texts(evaluators, model)
    if len(judges) != 1:
        raise ce.InputError("Name one judge to align with -e.")
    if save:
        check_saveable(judges[0], save)
    result = ce.align(
        judges[0],
        open_source(source, store, data_options),
        labels=labels,
        key=key,
        label_scale=label_scale,
        max_cost=max_cost,
        cache=cache,
        store=store,
    )
    show(result.to_dict(), [judge_tables.alignment(result.to_dict())], as_json=as_json)
    if save and result.improved:
        result.save(save)
        say(f"Saved to {save}.")
    elif save:
        say("Nothing is saved, as it did not improve.")
    raise Exit(STATUS["pass" if result.improved else "inconclusive"])
