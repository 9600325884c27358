"""The folder that a spotting benchmark leaves. Its files are named like those of recognition."""

from collections.abc import Mapping
from math import nan
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from mecore._files import PathLike
from mecore.evaluation.spotting_result import SpottingResult
from mecore.report.draft import PAGE_FILE, check_folder, replaced_report
from mecore.report.figures.style import BLUE, GREY, ORANGE, set_title, styled
from mecore.report.latex import latex_table
from mecore.report.page import Gallery, rendered
from mecore.report.spotting_record import record, write_matches
from mecore.report.spotting_tables import (
    confusion_tables,
    headline,
    score_tables,
    subject_table,
    threshold_summary,
)
from mecore.report.tables import markdown_text
from mecore.spotting.scoring import SpottingScore

_CURVES = {"precision": (ORANGE, "--"), "recall": (GREY, ":"), "f1": (BLUE, "-")}


def write_spotting_report(
    result: SpottingResult, folder: PathLike, *, overwrite: bool = False
) -> Path:
    """Write results.json, predictions.csv, table.md, table.tex, figures/ and report.html.

    Nothing is decoded, and no face is shown.

    Parameters
    ----------
    result : SpottingResult
        From `evaluate_spotting`.
    folder : str or path
        It is made if it does not exist.
    overwrite : bool, default False
        Whether an earlier report there may be replaced.

    Returns
    -------
    page : path
        Of report.html.

    Examples
    --------
    >>> result = mecore.evaluate_spotting(mecore.demo_recordings(1, 1, seconds=4), threshold=1)
    >>> mecore.write_spotting_report(result, "results").name
    'report.html'
    """
    folder = check_folder(folder, [result.data.as_dataset()], overwrite)
    with replaced_report(folder) as draft:
        facts = record(result)
        html = _page(result, facts, draft.gallery)
        draft.write_texts(facts, html=html, markdown=_markdown(result), latex=_latex(result))
        with draft.open_predictions() as file:
            write_matches(file, result)
    return folder / PAGE_FILE


def _markdown(result: SpottingResult) -> list[str]:
    details = [*confusion_tables(result), subject_table(result)]
    paragraphs = [table.markdown() for table in score_tables(result)]
    paragraphs += map(markdown_text, result.notes)
    paragraphs += [table.markdown() for table in details]
    return paragraphs


def _latex(result: SpottingResult) -> list[str]:
    scores, *others = score_tables(result)
    return [latex_table(scores, result.notes), *map(latex_table, others)]


def _page(result: SpottingResult, facts: Mapping[str, Any], gallery: Gallery) -> str:
    pictures = []
    if len(result.settings["spotter"]["threshold"]) > 1:
        caption = (
            "All subjects at one threshold. The best point of a curve is chosen on the test "
            "subjects, so it is no score to report."
        )
        pictures.append(gallery.add("thresholds", caption, _threshold_figure(result)))
    return rendered(
        "spotting.html",
        title=f"spotting in {result.data.name}",
        facts=facts,
        headline=headline(result),
        scores=score_tables(result),
        confusions=confusion_tables(result),
        thresholds=threshold_summary(result),
        pictures=pictures,
        subjects=subject_table(result),
    )


@styled
def _threshold_figure(result: SpottingResult) -> Figure:
    """Precision, recall and F1 by threshold, for each type."""
    figure = Figure(figsize=(8, 3))
    panels = figure.subplots(1, len(result.by_threshold), sharey=True)
    for axes, (type_, scores) in zip(panels, result.by_threshold.items(), strict=True):
        for name, (colour, line) in _CURVES.items():
            values = [_defined(score, name) for score in scores.values()]
            axes.plot(list(scores), values, line, color=colour, marker=".", label=name.capitalize())
        axes.set_xscale("log")
        axes.set_xticks(list(scores), [f"{threshold:g}" for threshold in scores])
        axes.minorticks_off()
        axes.set_xlabel("Threshold")
        axes.set_ylim(-0.02, 1.02)
        axes.set_title(f"{type_.capitalize()}-expressions")
        axes.grid(alpha=0.25)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    set_title(figure, result.data.name, ["synthetic data"] if result.data.synthetic else [])
    return figure


def _defined(score: SpottingScore, name: str) -> float:
    """Without any event there is no precision, and its curve ends."""
    if name == "precision" and score.hits + score.false_alarms == 0:
        return nan
    return float(getattr(score, name))
