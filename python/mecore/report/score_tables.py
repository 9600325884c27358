"""The tables of a study. Each carries its own warnings, since it may be copied alone."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mecore._checks import listed, one_of
from mecore.evaluation.pairing import comparable, paired_tests
from mecore.evaluation.result import SCORE_TITLES, Result
from mecore.report.remarks import headline, protocol_title, warnings_of
from mecore.report.tables import Table, with_interval

_SIDE_BY_SIDE_SCORES = ("uf1", "uar")  # as the field's challenges print them
_ABSENT = "–"


class _ColumnGroup(NamedTuple):
    """The columns of one dataset, or of one part of a composite."""

    title: str
    scores: Mapping[str, Mapping[str, float]]  # by method, then by score
    rivals: Sequence[str]  # the methods among which one is the best
    score_titles: Mapping[str, str]


def score_names(given: str | Iterable[str]) -> list[str]:
    """The scores that a user asks for, under their own spelling."""
    spelt = [str(name).lower().replace("-", "_") for name in listed(given)]
    return [one_of("score", name, SCORE_TITLES) for name in spelt]


def dataset_tables(results: Sequence[Result], more_scores: Sequence[str] = ()) -> list[Table]:
    """The tables of results that share a dataset. The first gives the scores."""
    tables = [_score_table(results, more_scores)]
    if results[0].multilabel:
        tables.append(_label_table(results))
    tables += [_slice_table(results), _paired_table(results)]
    return [table for table in tables if table.rows]


def side_by_side(datasets: Sequence[Sequence[Result]]) -> list[Table]:
    """One table with columns for each dataset and each part of one; none for a single dataset."""
    groups = [group for results in datasets for group in _column_groups(results)]
    if len(groups) < 2:
        return []
    methods = list(dict.fromkeys(result.method for results in datasets for result in results))
    columns = [(group, name) for group in groups for name in _SIDE_BY_SIDE_SCORES]
    rows = [[method] for method in methods]
    best = set()
    for column, (group, name) in enumerate(columns, 1):
        values = {method: scores[name] for method, scores in group.scores.items()}
        for row, method in zip(rows, methods, strict=True):
            row.append(f"{values[method]:.3f}" if method in values else _ABSENT)
        rivals = {methods.index(method): values[method] for method in group.rivals}
        best |= {(row, column) for row in _best_places(rivals)}

    about = [
        _caption(f"{results[0].dataset}: {protocol_title(results)}.", results)
        for results in datasets
    ]
    table = Table(
        caption=" ".join(["The datasets side by side.", *about]),
        header=["Method", *(group.score_titles[name] for group, name in columns)],
        rows=rows,
        label="datasets",
        best=frozenset(best),
        groups=["", *(group.title for group, _ in columns)],
    )
    return [table]


def class_table(result: Result) -> Table:
    """Each class's precision, recall and F1."""
    rows = []
    for name, each in result.per_class.items():
        scores = [f"{each[key]:.3f}" for key in ("precision", "recall", "f1")]
        if name in result.class_intervals:
            scores[-1] = with_interval(each["f1"], result.class_intervals[name])
        rows.append([name, str(each["clips"]), *scores])
    caption = _caption(f"{result.method}, class by class.", [result])
    return Table(caption, ["Class", "Clips", "Precision", "Recall", "F1"], rows)


def mistake_table(result: Result, most_rows: int = 10) -> Table:
    """The wrong predictions of the highest probability. Empty for a method that gives none."""
    confidences = result.confidences()
    surest_first = (-confidences).argsort(kind="stable")
    is_wrong = ~result.is_right
    mistakes = [clip for clip in surest_first if is_wrong[clip]] if result.has_probabilities else []
    labels, predictions = result.as_text(result.labels), result.as_text(result.predictions)
    rows = [
        [result.ids[clip], labels[clip], predictions[clip], f"{confidences[clip]:.2f}"]
        for clip in mistakes[:most_rows]
    ]
    caption = _caption(f"The most confident mistakes, {len(rows)} of {len(mistakes)}.", [result])
    return Table(caption, ["Clip", "Label", "Prediction", "Probability"], rows)


def _score_table(results: Sequence[Result], more_scores: Sequence[str]) -> Table:
    first = results[0]
    names = [name for name in first.scores if name in (*first.score_functions, *more_scores)]
    header = ["Method", *(first.score_titles[name] for name in names)]
    rows = []
    for result in results:
        cells = [with_interval(result.scores[name], result.intervals[name]) for name in names]
        rows.append([result.method, *cells])
    if any(result.p_value is not None for result in results):
        header.append("p (shuffled)")
        for row, result in zip(rows, results, strict=True):
            row.append("" if result.p_value is None else f"{result.p_value:.3g}")
    if len({result.title for result in results}) > 1:
        header.append("Protocol")
        for row, result in zip(rows, results, strict=True):
            row.append(result.protocol)
    trivial = [first.trivial.method, *(f"{first.trivial.scores[name]:.3f}" for name in names)]
    rows.append(trivial + [""] * (len(header) - len(trivial)))

    best = set()
    for column, name in enumerate(names, 1):
        rivals = {results.index(result): result.scores[name] for result in _rivals(results)}
        best |= {(row, column) for row in _best_places(rivals)}
    units = "clips" if first.subjects is None else "subjects"
    caption = _caption(f"{headline(results)}. In brackets, 95 % intervals over {units}.", results)
    return Table(caption, header, rows, f"{first.dataset}-scores", frozenset(best))


def _label_table(results: Sequence[Result]) -> Table:
    """The F1 of each of a clip's several labels, with a column for each method."""
    first = results[0]
    shown = [*results, first.trivial]
    by_result = [result.per_class for result in shown]
    rival_columns = [results.index(result) for result in _rivals(results)]
    rows: list[list[str]] = []
    best = set()
    for name, own in first.per_class.items():
        cells = [
            f"{each[name]['f1']:.3f}" if each[name]["clips"] else _ABSENT for each in by_result
        ]
        if own["clips"]:
            rivals = {column: by_result[column][name]["f1"] for column in rival_columns}
            best |= {(len(rows), 2 + column) for column in _best_places(rivals)}
        rows.append([name, str(own["clips"]), *cells])
    rows.append(["mean", "", *(f"{result.uf1:.3f}" for result in shown)])
    header = ["Label", "Clips", *(result.method for result in shown)]
    caption = _caption("The F1 of each label.", results)
    return Table(caption, header, rows, f"{first.dataset}-labels", frozenset(best))


def _slice_table(results: Sequence[Result]) -> Table:
    names = results[0].score_functions
    baselines = [results[0].trivial] if results[0].multilabel else []
    rows = [
        [result.method, part, str(scores["clips"]), *(f"{scores[name]:.3f}" for name in names)]
        for result in [*results, *baselines]
        for part, scores in result.per_dataset.items()
    ]
    header = ["Method", "Dataset", "Clips", *(results[0].score_titles[name] for name in names)]
    caption = _caption("The same run, by source dataset.", results)
    return Table(caption, header, rows, f"{results[0].dataset}-sources")


def _paired_table(results: Sequence[Result]) -> Table:
    rows = []
    for comparison, p_holm in paired_tests(results):
        low, high = comparison.interval
        difference = f"{comparison.difference:+.3f} [{low:+.2f}, {high:+.2f}]"
        rows.append([comparison.first, difference, f"{comparison.p_value:.3f}", f"{p_holm:.3f}"])
    first = results[0]
    unit = "clip" if first.subjects is None else "subject"
    caption = _caption(f"Paired with {first.method}, {unit} by {unit}.", comparable(results))
    header = ["Method", f"{first.score_titles['uf1']} difference", "p", "p (Holm)"]
    return Table(caption, header, rows, f"{first.dataset}-paired")


def _column_groups(results: Sequence[Result]) -> list[_ColumnGroup]:
    rivals = [result.method for result in _rivals(results)]
    whole: dict[str, Mapping[str, float]] = {result.method: result.scores for result in results}
    score_titles = results[0].score_titles
    by_part: dict[str, dict[str, Mapping[str, float]]] = {}
    for result in results:
        for part, scores in result.per_dataset.items():
            by_part.setdefault(part, {})[result.method] = scores
    return [
        _ColumnGroup(title, scores, [each for each in rivals if each in scores], score_titles)
        for title, scores in [(results[0].dataset, whole), *by_part.items()]
    ]


def _rivals(results: Sequence[Result]) -> Sequence[Result]:
    """Those that may be the best. A flattered score never wins against an honest one."""
    return [result for result in results if not result.mixed] or results


def _best_places(values: Mapping[int, float]) -> list[int]:
    """The rows or columns whose value, as it is printed, is the highest."""
    printed = {place: round(value, 3) for place, value in values.items()}
    return [place for place, value in printed.items() if value == max(printed.values())]


def _caption(text: str, results: Sequence[Result]) -> str:
    warnings = warnings_of(results)
    return f"{text} Note: {'; '.join(warnings)}." if warnings else text
