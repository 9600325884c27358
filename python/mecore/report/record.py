"""Writing the machine-readable record of a study: results.json and predictions.csv.

Each entry of "results" is whole in itself, so that runs of different days can share a file. The
keys at the top repeat those of the first entry.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, BinaryIO

import numpy as np

from mecore._files import csv_writer
from mecore.evaluation.pairing import paired_tests
from mecore.evaluation.result import Result
from mecore.report.provenance import Provenances

FORMAT_VERSION = 2
RECORD_FILE = "results.json"
PREDICTIONS_FILE = "predictions.csv"
_PROBABILITY_DIGITS = 6


def record(datasets: Sequence[Sequence[Result]]) -> dict[str, Any]:
    """Everything in results.json, as plain values. `datasets` holds each dataset's results."""
    results = [result for group in datasets for result in group]
    provenances = Provenances()
    entries = [_entry(result, provenances.of(result)) for result in results]
    comparisons = [
        asdict(comparison) | {"p_holm": p_holm, "dataset": group[0].dataset}
        for group in datasets
        for comparison, p_holm in paired_tests(group)
    ]
    first = results[0]
    trivial_key = first.trivial.method.replace(" ", "_")  # majority_class, or always_yes
    return plain(
        {
            "format": FORMAT_VERSION,
            "dataset": first.dataset,
            "classes": first.classes,
            "seed": first.seed,
            "notes": list(dict.fromkeys(note for result in results for note in result.notes)),
            **entries[0]["provenance"],
            "results": entries,
            trivial_key: first.trivial.scores,
            "comparisons": comparisons,
        }
    )


def write_predictions(file: BinaryIO, datasets: Sequence[Sequence[Result]]) -> None:
    """A row for each method and clip. With several datasets, a last column names them."""
    results = [result for group in datasets for result in group]
    classes = list(dict.fromkeys(name for result in results for name in result.classes.tolist()))
    header = ["method", "id", "subject", "label", "prediction", *(f"p({name})" for name in classes)]
    if len(datasets) > 1:
        header.append("dataset")
    with csv_writer(file) as write:
        write(header)
        for result in results:
            subjects = [""] * len(result.ids) if result.subjects is None else result.subjects
            labels, predictions = result.as_text(result.labels), result.as_text(result.predictions)
            names = zip(result.ids, subjects, labels, predictions, strict=True)
            rounded = result.probabilities.round(_PROBABILITY_DIGITS).tolist()
            for cells, probabilities in zip(names, rounded, strict=True):
                by_class = dict(zip(result.classes.tolist(), probabilities, strict=True))
                row = [result.method, *cells, *(by_class.get(name, "") for name in classes)]
                if len(datasets) > 1:
                    row.append(result.dataset)
                write(row)


def _entry(result: Result, provenance: Mapping[str, Any]) -> dict[str, Any]:
    corpora = {name: result.ids[result.corpora == name] for name in result.per_dataset}
    return {
        "method": result.method,
        "task": result.task,
        "dataset": result.dataset,
        "classes": result.classes,
        "protocol": result.protocol,
        "title": result.title,
        **result.scores,
        "intervals": result.intervals,
        "p_value": result.p_value,
        "warnings": result.warnings,
        "notes": result.notes,
        "subjects_on_both_sides": result.mixed,
        "synthetic": result.synthetic,
        "imported": result.imported,
        "confusion": result.confusion,
        "per_class": result.per_class,
        "class_intervals": result.class_intervals,
        "per_subject": result.per_subject,
        "per_dataset": result.per_dataset,
        "clips_by_corpus": corpora or {result.corpora[0]: "all"},
        "settings": result.settings,
        "seed": result.seed,
        "folds": result.folds,
        "n_kept_folds": result.n_kept_folds,
        "seconds": result.seconds,
        "provenance": provenance,
    }


def plain(value: Any) -> Any:
    """The value in JSON's own types. Any other object is given by its name or its description."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", None) or repr(value)
