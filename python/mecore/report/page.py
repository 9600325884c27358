"""report.html, and the figures that it shows."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from mecore.evaluation.pairing import comparable
from mecore.evaluation.result import Result
from mecore.report import figures
from mecore.report.figures.models import weights_by_fold
from mecore.report.figures.scores import subject_metric
from mecore.report.remarks import headline, notes_of
from mecore.report.score_tables import class_table, dataset_tables, mistake_table, side_by_side

FIGURE_ENDINGS = (".png", ".pdf")
_MOST_ILLUSTRATED_METHODS = 20  # a long sweep gets figures for its first rows only
_PAGE_PIXELS_PER_INCH = 100
_MOST_LETTERS_IN_A_NAME = 40


class Picture(NamedTuple):
    """A figure as the page holds it."""

    caption: str
    png_base64: str
    width_pixels: int


@dataclass
class Gallery:
    """Saves figures into a folder, and knows their names."""

    folder: Path
    names: list[str] = field(default_factory=list)

    def add(self, name: str, caption: str, figure: Figure) -> Picture:
        """Save a figure in each format."""
        for ending in FIGURE_ENDINGS:
            figures.save(figure, self.folder / f"{name}{ending}")
        self.names.append(name)
        png = base64.b64encode((self.folder / f"{name}.png").read_bytes()).decode()
        return Picture(caption, png, round(_PAGE_PIXELS_PER_INCH * figure.get_figwidth()))


AddFigure = Callable[[str, str, Figure], Picture]


def page(
    datasets: Sequence[Sequence[Result]],
    entries: Sequence[Mapping[str, Any]],
    gallery: Gallery,
    more_scores: Sequence[str],
    faces: bool,
) -> str:
    """The whole page. `entries` are the results as results.json has them, in the same order."""
    remaining = iter(entries)
    sections = []
    for number, results in enumerate(datasets, 1):
        prefix = f"{number}-{_file_name(results[0].dataset)}-" if len(datasets) > 1 else ""
        own_entries = [next(remaining) for _ in results]
        add = _adding_to(gallery, prefix, "")
        sections.append(
            {
                "headline": headline(results),
                "notes": notes_of(results),
                "multilabel": results[0].multilabel,
                "tables": dataset_tables(results, more_scores),
                "pictures": _overview(results, add, faces),
                "methods": _methods(results, own_entries, gallery, prefix),
                "provenances": _provenances(own_entries),
            }
        )
    names = [results[0].dataset for results in datasets]
    return rendered(
        "report.html",
        title=", ".join(names),
        side_by_side=side_by_side(datasets),
        sections=sections,
    )


def rendered(template: str, **values: Any) -> str:
    """One of this folder's templates, filled in. Users' text is escaped."""
    loader = PackageLoader("mecore.report", "")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(values)


def _overview(results: Sequence[Result], add: AddFigure, faces: bool) -> list[Picture]:
    first = results[0]
    caption = f"{first.score_titles['uf1']} of each method, with its 95 % interval."
    pictures = [add("methods", caption, figures.methods(results))]
    if first.subjects is not None:
        caption = f"{first.score_titles[subject_metric(first)]} for each tested subject."
        pictures.append(add("subjects", caption, figures.subjects(comparable(results))))
    if faces and first.origin:
        data = first.origin.data
        caption = f"The clip {data.ids[0]}, before and after preparation."
        figure = figures.preparation(data.clips[0], first.origin.method)
        pictures.append(add("preparation", caption, figure))
    return pictures


def _methods(
    results: Sequence[Result], entries: Sequence[Mapping[str, Any]], gallery: Gallery, prefix: str
) -> list[dict[str, Any]]:
    """What the page says about each method."""
    parts = []
    for number, (result, entry) in enumerate(zip(results, entries, strict=True), 1):
        add = _adding_to(gallery, prefix, f"-{number:02}-{_file_name(result.method)}")
        tables = [class_table(result), mistake_table(result)]
        parts.append(
            {
                "entry": entry,
                "tables": [table for table in tables if table.rows],
                "pictures": _details(result, add) if number <= _MOST_ILLUSTRATED_METHODS else [],
                "fold_columns": list(dict.fromkeys(key for fold in result.folds for key in fold)),
            }
        )
    return parts


def _details(result: Result, add: AddFigure) -> list[Picture]:
    in_per_cent = figures.confusion(result, percent=True)
    pictures = [
        add("confusion", "Clips by true and predicted class.", figures.confusion(result)),
        add("confusion-percent", "The same in per cent of each true class.", in_per_cent),
    ]
    if result.insight.regions.size:
        caption = "Where the first fold's model puts its weight."
        pictures.append(add("regions", caption, figures.regions(result)))
    if any(len(weights) > 1 for weights in weights_by_fold(result)):
        caption = "The kernel weights chosen in each fold."
        pictures.append(add("weights", caption, figures.kernel_weights(result)))
    if result.insight.filters:
        caption = "The filters of the first fold's model."
        pictures.append(add("filters", caption, figures.filters(result)))
    return pictures


def _provenances(entries: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each different dataset and software once, with the methods that ran on it."""
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if entry["provenance"]:
            facts = entry["provenance"] | {"seed": entry["seed"]}
            shared = found.setdefault(repr(facts), facts | {"methods": []})
            shared["methods"].append(entry["method"])
    return list(found.values())


def _adding_to(gallery: Gallery, prefix: str, suffix: str) -> AddFigure:
    return lambda name, caption, figure: gallery.add(f"{prefix}{name}{suffix}", caption, figure)


def _file_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:_MOST_LETTERS_IN_A_NAME]
