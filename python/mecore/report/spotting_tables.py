"""The tables of a spotting benchmark."""

from collections.abc import Mapping
from dataclasses import astuple

from mecore.datasets.recordings import TYPES
from mecore.evaluation.protocols import LOSO_TITLE
from mecore.evaluation.spotting_result import SpottingResult
from mecore.evaluation.statistics import Interval
from mecore.report.tables import Table, with_interval

_SCORE_TITLES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_RECOGNITION_TITLES = _SCORE_TITLES | {"strs": "STRS"}
_COUNT_TITLES = ("Hits", "False alarms", "Misses")


def headline(result: SpottingResult) -> str:
    """The data, the protocol and the counts."""
    counts = f"{len(result.data)} recordings of {len(result.folds)} subjects"
    return f"{result.data.name}, spotting, {LOSO_TITLE}: {counts}"


def score_tables(result: SpottingResult) -> list[Table]:
    """The scores of spotting, and those of recognising the hits if there are labels."""
    rows = []
    for kind, score in result.scores.items():
        values = {name: getattr(score, name) for name in _SCORE_TITLES}
        cells = _with_intervals(values, result.intervals[kind])
        rows.append([kind, *map(str, astuple(score)), *cells])
    header = ["Type", *_COUNT_TITLES, *_SCORE_TITLES.values()]
    caption = f"{headline(result)}. In brackets, 95 % intervals over subjects."
    tables = [_table(result, "spotting", caption, header, rows)]

    if result.recognition:
        rows = [
            [type_, str(each.confusion.sum()), *_with_intervals(each.scores, each.intervals)]
            for type_, each in result.recognition.items()
        ]
        header = ["Type", "Labelled hits", *_RECOGNITION_TITLES.values()]
        caption = (
            f"The hits, recognised by {result.settings['method']}. "
            "STRS is this F1 times that of spotting."
        )
        tables.append(_table(result, "recognition", caption, header, rows))
    return tables


def threshold_summary(result: SpottingResult) -> str:
    """A sentence that says which thresholds the folds chose."""
    parts = []
    for type_ in TYPES:
        chosen = [fold[type_]["threshold"] for fold in result.folds.values()]
        ends = sorted({min(chosen), max(chosen)})
        span = " to ".join(f"{threshold:g}" for threshold in ends)
        parts.append(f"{span} for {type_}-expressions")
    return f"The subjects' thresholds are {', and '.join(parts)}."


def confusion_tables(result: SpottingResult) -> list[Table]:
    """For each recognised type, its hits by true and predicted class."""
    tables = []
    for type_, recognition in result.recognition.items():
        counts = recognition.confusion
        header = ["True class", *recognition.classes]
        if counts[:, -1].any():
            header.append("(none)")
        else:
            counts = counts[:, :-1]
        rows = [
            [name, *map(str, row)] for name, row in zip(recognition.classes, counts, strict=True)
        ]
        caption = f"The {type_} hits by true and predicted class."
        tables.append(_table(result, f"{type_}-confusion", caption, header, rows))
    return tables


def subject_table(result: SpottingResult) -> Table:
    """Each subject's thresholds and counts."""
    titles = ["threshold", *map(str.lower, _COUNT_TITLES), "F1"]
    rows = []
    for subject, scores in result.per_subject.items():
        row = [subject]
        for type_ in TYPES:
            counts = astuple(scores[type_])
            threshold = result.folds[subject][type_]["threshold"]
            f1 = f"{scores[type_].f1:.3f}" if any(counts) else "–"
            row += [f"{threshold:g}", *map(str, counts), f1]
        rows.append(row)
    header = ["Subject", *(f"{type_.capitalize()} {title}" for type_ in TYPES for title in titles)]
    return _table(result, "subjects", "Each subject's thresholds and counts.", header, rows)


def _table(
    result: SpottingResult, name: str, caption: str, header: list[str], rows: list[list[str]]
) -> Table:
    """A table travels without the notes, so its caption carries the warning."""
    if result.data.synthetic:
        caption += " Synthetic data."
    return Table(caption, header, rows, label=f"{result.data.name}-{name}")


def _with_intervals(scores: Mapping[str, float], intervals: Mapping[str, Interval]) -> list[str]:
    return [with_interval(scores[name], interval) for name, interval in intervals.items()]
