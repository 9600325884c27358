"""Results of different days and tools, as one list."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mecore._files import PathLike
from mecore.datasets.dataset import Dataset
from mecore.datasets.loading import as_dataset
from mecore.evaluation.pairing import by_dataset
from mecore.evaluation.result import Result
from mecore.report.other_tools import read_other_tool, reference_of
from mecore.report.record import FORMAT_VERSION, PREDICTIONS_FILE, RECORD_FILE
from mecore.report.saved_runs import read_run

Sources = list[tuple[Path, list[Result]]]  # each path, and the results that it holds


def load_results(
    *paths: PathLike | Iterable[PathLike], data: Dataset | PathLike | None = None
) -> list[Result]:
    """Open saved results, and other tools' predictions, for `compare` and `write_report`.

    Results of one dataset are paired by clip id, and refused if their clips or labels differ.

    Parameters
    ----------
    *paths : paths, or lists of them
        Each is a folder that `write_report` or `mecore bench --out` wrote, in this or an earlier
        release, or a table of another tool. That has the columns `id` and `prediction`, or a
        probability such as `p(smile)` for each class; `method`, `label` and `subject` are optional.
    data : Dataset or its path, optional
        Gives such a table its labels and subjects. By default a folder among `paths` does, or else
        the table itself.

    Returns
    -------
    results : list of Result
        Dataset by dataset, in the order given. Probabilities have six decimals. Methods of one name
        get that of their folder or file added.

    Examples
    --------
    >>> result = mecore.evaluate(mecore.demo_dataset(3, 1, size=32), "lbp-top", size=32, grid=1)
    >>> page = mecore.write_report(result, "monday")
    >>> (loaded,) = mecore.load_results("monday")
    >>> loaded.method, loaded.uf1 == result.uf1
    ('lbp-top', True)
    """
    given = [_source(Path(path)) for path in _flattened(paths)]
    if not given:
        raise ValueError("give at least one folder of results or table of predictions")
    if data is not None and all(path.is_dir() for path in given):
        raise ValueError(
            "the dataset (--data, data=) has no effect: it gives labels to another tool's table, "
            "and folders of results have their own"
        )
    runs = {path: read_run(path) for path in given if path.is_dir()}
    _match_datasets(list(runs.items()))

    references = [] if data is None else [reference_of(as_dataset(data))]
    references += [result for results in runs.values() for result in results]
    sources: Sources = []
    for path in given:
        results = runs[path] if path in runs else read_other_tool(path, references)
        references = references or results
        sources.append((path, results))
    return [result for group in by_dataset(_named_by_source(sources)) for result in group]


def files_read(paths: Iterable[PathLike]) -> list[Path]:
    """The files that `load_results` reads for these paths."""
    files = []
    for source in (_source(Path(path)) for path in paths):
        files += [source / RECORD_FILE, source / PREDICTIONS_FILE] if source.is_dir() else [source]
    return files


def _flattened(paths: Sequence[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    flat: list[PathLike] = []
    for each in paths:
        flat += [each] if isinstance(each, str | os.PathLike) else each
    return flat


def _source(path: Path) -> Path:
    """A file of a report stands for its folder, which knows the run's warnings too."""
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such folder or file")
    is_of_a_report = path.name in (RECORD_FILE, PREDICTIONS_FILE, "report.html")
    return path.parent if is_of_a_report and (path.parent / RECORD_FILE).exists() else path


def _match_datasets(runs: Sources) -> None:
    """Equal content is one dataset under any name, and one name must not cover two contents."""
    names: dict[str, str] = {}
    contents: dict[tuple[str, int], tuple[str, Path]] = {}
    for path, results in runs:
        for result in results:
            tested = result.provenance.get("test_data") or result.provenance.get("data")
            if not tested:
                continue
            content = tested["fingerprint"]
            result.dataset = names.setdefault(content, result.dataset)
            # A release that reads tables in another way gives the same files another fingerprint.
            first_format = result.provenance.get("first_format", FORMAT_VERSION)
            earlier, other = contents.setdefault((result.dataset, first_format), (content, path))
            if earlier != content:
                by_dataset([*dict(runs)[other], result])  # names the clips, if their ids show it
                raise ValueError(
                    f"{path} and {other} were not tested on the same clips: the files or the "
                    f"annotations of {result.dataset} changed between the two runs"
                )


def _named_by_source(sources: Sources) -> list[Result]:
    """The results, with the source's name after that of a method which another source has too."""
    n_sources = Counter(
        key for _, results in sources for key in {(each.dataset, each.method) for each in results}
    )
    named = []
    for path, results in sources:
        for result in results:
            if n_sources[result.dataset, result.method] > 1:
                result = replace(result, method=f"{result.method} ({path.resolve().name})")
            named.append(result)
    return named
