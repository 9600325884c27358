"""The report of a study: records, tables, figures and one self-contained page."""

from collections.abc import Sequence
from pathlib import Path

from mecore._checks import listed
from mecore._files import PathLike
from mecore.evaluation.pairing import by_dataset
from mecore.evaluation.result import Result
from mecore.report.draft import PAGE_FILE, check_folder, replaced_report
from mecore.report.latex import latex_table
from mecore.report.page import page
from mecore.report.record import record, write_predictions
from mecore.report.remarks import notes_of
from mecore.report.score_tables import class_table, dataset_tables, score_names, side_by_side
from mecore.report.tables import markdown_text

Datasets = Sequence[Sequence[Result]]  # the results of each


def write_report(
    results: Result | Sequence[Result],
    folder: PathLike,
    *,
    overwrite: bool = False,
    faces: bool = False,
    scores: str | Sequence[str] = (),
) -> Path:
    """Write results.json, predictions.csv, table.md, table.tex, figures/ and report.html.

    Nothing is extracted or trained again.

    Parameters
    ----------
    results : Result or list of Result
        From `evaluate_all` or `load_results`. Those of one dataset must share its clips and labels,
        and each is tested against the first. Several datasets are put side by side.
    folder : str or path
        It is made if it does not exist.
    overwrite : bool, default False
        Whether an earlier report there may be replaced.
    faces : bool, default False
        Whether to show a clip before and after preparation. Most datasets' licences restrict that.
        Results from `load_results` have no clip to show.
    scores : str or list of str, optional
        More columns for the table of scores: "subject-accuracy".

    Returns
    -------
    page : path
        Of report.html.

    Examples
    --------
    >>> result = mecore.evaluate(mecore.demo_dataset(3, 1, size=32), "lbp-top", size=32, grid=1)
    >>> mecore.write_report(result, "results").name
    'report.html'
    """
    results = listed(results)
    if not results:
        raise ValueError("a report needs at least one result")
    more_scores = score_names(scores)
    datasets = by_dataset(results)
    origins = [result.origin for result in results if result.origin]
    inputs = {data for origin in origins for data in (origin.data, origin.test)}
    folder = check_folder(folder, inputs, overwrite)

    with replaced_report(folder) as draft:
        facts = record(datasets)
        draft.write_texts(
            facts,
            html=page(datasets, facts["results"], draft.gallery, more_scores, faces),
            markdown=_markdown(datasets, more_scores),
            latex=_latex(datasets, more_scores),
        )
        with draft.open_predictions() as file:
            write_predictions(file, datasets)
    return folder / PAGE_FILE


def _markdown(datasets: Datasets, more_scores: Sequence[str]) -> list[str]:
    paragraphs = []
    for results in datasets:
        paragraphs += [table.markdown() for table in dataset_tables(results, more_scores)]
        paragraphs += map(markdown_text, notes_of(results))
        paragraphs += [class_table(result).markdown() for result in results]
    paragraphs += [table.markdown() for table in side_by_side(datasets)]
    return paragraphs


def _latex(datasets: Datasets, more_scores: Sequence[str]) -> list[str]:
    tables = []
    for results in datasets:
        scores, *others = dataset_tables(results, more_scores)
        tables.append(latex_table(scores, notes_of(results)))
        tables += map(latex_table, others)
    tables += map(latex_table, side_by_side(datasets))
    return tables
