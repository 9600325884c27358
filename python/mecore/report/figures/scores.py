"""Figures of how well methods did."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mecore._checks import flag, listed, one_of
from mecore.evaluation.result import Result
from mecore.report.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    all_shortened,
    set_title,
    shortened,
    styled,
)
from mecore.report.remarks import protocol_title, warnings_of

_METHOD_LETTERS = 40
_SUBJECT_LETTERS = 14
_MOST_NUMBERED_CLASSES = 40  # a larger confusion matrix is only shaded
_DARK_SHARE = 0.55  # a cell of a larger share is too dark for black text


@styled
def methods(results: Result | Sequence[Result], metric: str = "uf1") -> Figure:
    """Each method's score with its 95 % interval.

    Parameters
    ----------
    results : Result or list of Result
        Of one dataset. Those with subjects on both sides are drawn as orange squares.
    metric : "uf1", "uar", "accuracy" or "subject_accuracy", default "uf1"

    Returns
    -------
    figure : matplotlib Figure

    Examples
    --------
    >>> result = mecore.evaluate(mecore.demo_dataset(3, 1, size=32), "lbp-top", size=32, grid=2)
    >>> figure = mecore.figures.methods([result], "uar")
    """
    results = listed(results)
    first = results[0]
    one_of("metric", metric, first.scores)
    figure = Figure(figsize=(6, 1.3 + 0.28 * len(results)))
    axes = figure.subplots()
    for row, result in enumerate(results):
        score = result.scores[metric]
        colour = ORANGE if result.mixed else BLUE
        axes.plot(result.intervals[metric], [row, row], color=colour)
        axes.plot(score, row, "s" if result.mixed else "o", color=colour, clip_on=False)
        axes.text(1.03, row, f"{score:.3f}", va="center")
    axes.axvline(first.trivial.scores[metric], color=GREY, linestyle=":")
    axes.set_yticks(range(len(results)), _method_names(results))
    axes.set_xlim(0, 1)
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.set_xlabel(f"{first.score_titles[metric]}, 95 % interval (dotted: {first.trivial.method})")
    axes.grid(axis="x", alpha=0.25)
    set_title(figure, f"{first.dataset}, {protocol_title(results)}", warnings_of(results))
    return figure


@styled
def confusion(result: Result, *, percent: bool = False) -> Figure:
    """Clips by true and predicted class, shaded by their share of the true class.

    With several labels for a clip, each has a row: its hits, misses, false alarms and the rest.

    Parameters
    ----------
    result : Result
    percent : bool, default False
        Whether the cells give that share in per cent, rather than the number of clips.

    Returns
    -------
    figure : matplotlib Figure

    Examples
    --------
    >>> result = mecore.evaluate(mecore.demo_dataset(3, 1, size=32), "lbp-top", size=32, grid=2)
    >>> figure = mecore.figures.confusion(result, percent=True)
    """
    percent = flag("percent", percent)
    counts = result.confusion
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    names = all_shortened(result.classes)
    column_names = names
    if result.multilabel:
        # A label's 2×2 matrix becomes a row, which starts with its last cell: true yes, said yes.
        counts, shares = (each.reshape(-1, 4)[:, ::-1] for each in (counts, shares))
        column_names = ["hits", "misses", "false alarms", "true negatives"]
    figure = Figure(figsize=(_side_inches(len(column_names)), _side_inches(len(names))))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto" if result.multilabel else 1)
    if len(names) <= _MOST_NUMBERED_CLASSES:
        for (row, column), share in np.ndenumerate(shares):
            text = f"{100 * share:.0f}" if percent else str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", color=_text_colour(share))
    columns, rows = _named_places(len(column_names)), _named_places(len(names))
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(columns, [column_names[column] for column in columns], **slanted)
    axes.set_yticks(rows, [names[row] for row in rows])
    axes.set_xlabel("Predicted (% of the true class)" if percent else "Predicted (clips)")
    axes.set_ylabel("Label" if result.multilabel else "True")
    score = f"{result.score_titles['uf1']} {result.uf1:.3f}"
    set_title(figure, f"{shortened(result.method, 30)}: {score}", result.warnings)
    return figure


@styled
def subjects(results: Result | Sequence[Result]) -> Figure:
    """Each subject's accuracy: bars for one method, and a map for several.

    With several labels for a clip, it shows their mean F1.

    Parameters
    ----------
    results : Result or list of Result
        Of the same subjects.

    Returns
    -------
    figure : matplotlib Figure

    Examples
    --------
    >>> result = mecore.evaluate(mecore.demo_dataset(3, 1, size=32), "lbp-top", size=32, grid=2)
    >>> figure = mecore.figures.subjects(result)
    """
    results = listed(results)
    by_result = [result.per_subject for result in results]
    people = by_result[0]
    if not people:
        raise ValueError(f"{results[0].dataset} names no subjects")
    if any(others.keys() != people.keys() for others in by_result):
        raise ValueError("these results were not tested on the same subjects")
    metric = subject_metric(results[0])
    score_title = results[0].score_titles[metric]
    values = [[scores[name][metric] for name in people] for scores in by_result]

    figure = Figure(figsize=(max(6, 2.5 + 0.15 * len(people)), max(2.8, 2 + 0.25 * len(results))))
    axes = figure.subplots()
    title = f"{score_title} by subject"
    if len(results) == 1:
        axes.bar(range(len(people)), values[0], color=BLUE)
        axes.set(ylim=(0, 1), ylabel=score_title)
        title += f", {results[0].method}"
    else:
        image = axes.imshow(values, cmap="viridis", vmin=0, vmax=1, aspect="auto")
        axes.set_yticks(range(len(results)), _method_names(results))
        figure.colorbar(image, label=score_title)
    names = [f"{shortened(name, _SUBJECT_LETTERS)} ({people[name]['clips']})" for name in people]
    axes.set_xticks(range(len(people)), names, rotation=90)
    axes.set_xlabel("Subject (clips)")
    set_title(figure, title, warnings_of(results))
    return figure


def subject_metric(result: Result) -> str:
    """The score that `subjects` shows."""
    return "uf1" if result.multilabel else "accuracy"


def _side_inches(n_cells: int) -> float:
    return max(3.6, 1.9 + 0.4 * min(n_cells, _MOST_NUMBERED_CLASSES))


def _named_places(n_cells: int) -> range:
    """All rows or columns, or as many evenly spaced ones as have room for their names."""
    return range(0, n_cells, ceil(n_cells / _MOST_NUMBERED_CLASSES))


def _method_names(results: Sequence[Result]) -> list[str]:
    return all_shortened((result.method for result in results), _METHOD_LETTERS)


def _text_colour(share: float) -> str:
    if share == 0:
        return GREY
    return "white" if share > _DARK_SHARE else "black"
