"""Opening a dataset of any kind, or several as one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike as AnyPath
from pathlib import Path
from typing import Any

from mecore._files import PathLike
from mecore.datasets.benchmarks import BENCHMARKS
from mecore.datasets.benchmarks.download import Download
from mecore.datasets.checking import drop_bad, find_bad
from mecore.datasets.classes import SEVERAL, ClassSet, asks_for_units, choose_classes, set_name
from mecore.datasets.combining import combine, unshared_class_remarks
from mecore.datasets.dataset import Dataset
from mecore.datasets.folders import load_folders
from mecore.datasets.kinds import identify
from mecore.datasets.repairs import repaired
from mecore.datasets.tables import load_table, table_of
from mecore.io.clip import ValueRange

_OWN_CLASS_SETS = {"all": ClassSet(), SEVERAL: ClassSet(several=True)}
# Negative, positive and surprise: the one set that the micro-expression benchmarks all have.
_COMMON_SET = "3"


def load_dataset(
    path: PathLike | Sequence[PathLike | Dataset],
    *,
    kind: str | None = None,
    annotations: PathLike | None = None,
    classes: Any = None,
    variant: str | None = None,
    value_range: ValueRange | None = None,
    skip_bad: bool = False,
) -> Dataset:
    """Open a table of clips, folders <subject>/<label>/<clip>, or a benchmark as downloaded.

    Parameters
    ----------
    path : path, or list of paths and datasets
        A list gives one dataset with a slice for each part.
    kind : str, optional
        "table", "folders", "elan", "smic", "casme", "casme2", "casme-squared", "casme3", "samm",
        "samm-long", "mmew", "4dme", "dfme", "ck+", "afew" or "megc2019". By default it is
        recognised from the folder.
    annotations : path, optional
        The sheet, where it lies elsewhere or there are several.
    classes : optional
        "all"; a benchmark's named set, such as 3, 5 or "objective"; a list of labels to keep; or a
        mapping from labels to classes. A benchmark has its own default. "aus", "all-aus" and a
        list such as ["AU4", "AU12"] choose action units, and "several" splits labels such as
        "smile+frown". `labels` is then a matrix.
    variant : str, optional
        "cropped", "selected" or "raw" where a download holds several; "hs", "vis" or "nir" for
        SMIC; "macro" or "both" where a sheet also lists macro-expressions. Two words can be
        joined: "vis-raw".
    value_range : (low, high), optional
        The values of black and white in the frames, where their bit depth does not show them.
    skip_bad : bool
        Whether to look for missing and truncated clips now, and leave them out.

    Returns
    -------
    Dataset
        Its `remarks`, `repairs` and `left_out` say all that loading noticed.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pathlib.Path(folder, "study.csv")
    ...     _ = table.write_text("path,subject,aus\\na.mp4,ann,4+L10\\nb.mp4,ben,4")
    ...     data = mecore.load_dataset(table, classes="aus")
    >>> data.classes.tolist(), data.labels.tolist()
    (['AU4', 'AU10'], [[1, 1], [1, 0]])
    """
    parts = [path] if isinstance(path, str | AnyPath) else list(path)
    if len(parts) == 1 and not isinstance(parts[0], Dataset):
        found_kind, download = identify(Path(parts[0]), kind, annotations, variant)
        data = _prepared(_read(found_kind, download, classes), download, classes)
    elif not parts:
        raise ValueError("the list of datasets is empty")
    elif kind or annotations:
        raise ValueError(
            "kind and annotations describe one dataset; load each, and list the results"
        )
    else:
        data = _load_several(parts, classes, variant)

    if value_range is not None:
        data = _with_value_range(data, value_range)
    if skip_bad:
        data = drop_bad(data, find_bad(data.clips, range(len(data))), skip_bad=True)
    if classes is None:
        data.reopen = partial(
            load_dataset,
            parts,
            kind=kind,
            annotations=annotations,
            variant=variant,
            value_range=value_range,
            skip_bad=skip_bad,
        )
    return data


def as_dataset(data: Any) -> Dataset:
    """A `Dataset` as it is; a path, or a list of paths and datasets, loaded."""
    if isinstance(data, Dataset):
        return data
    parts = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(part, str | AnyPath | Dataset) for part in parts):
        raise TypeError("expected a Dataset or its path; Dataset.from_clips makes one of arrays")
    return load_dataset(parts)


def _with_value_range(data: Dataset, value_range: ValueRange) -> Dataset:
    entries = [
        replace(entry, clip=replace(entry.clip, value_range=value_range)) for entry in data.entries
    ]
    return replace(data, entries=entries)


def _load_several(parts: list[Any], classes: Any, variant: str | None) -> Dataset:
    found = {
        position: identify(Path(part), None, None, None)
        for position, part in enumerate(parts)
        if not isinstance(part, Dataset)
    }
    roots = [(download.root.resolve(), download.annotations) for _, download in found.values()]
    if len(set(roots)) < len(roots):
        raise ValueError("the same dataset is listed twice")
    _share_variant(list(found.values()), variant)
    kinds = [kind for kind, _ in found.values()]
    remarks = []
    if classes is None and len(kinds) == len(parts) and all(map(_has_common_set, kinds)):
        classes = _COMMON_SET
        remarks.append("The classes are those that all share: negative, positive and surprise.")

    # Units, lists and mappings speak of all clips at once; a named set is each dataset's own.
    is_named_set = set_name(classes) != "" and not asks_for_units(classes)
    for_each_part = classes is None or is_named_set
    part_classes = classes if for_each_part else "all"
    datasets = []
    for position, part in enumerate(parts):
        if position in found:
            kind, download = found[position]
            data = _read(kind, download, classes)
            if is_named_set and kind not in BENCHMARKS and set_name(classes) != SEVERAL:
                datasets.append(_prepared(data, download, "all"))
            else:
                datasets.append(_prepared(data, download, part_classes))
        elif classes is not None and part.reopen is not None:
            datasets.append(part.reopen(classes=part_classes))
        elif is_named_set:
            raise ValueError(
                f"{part.name} already has its classes; give classes= when loading each"
            )
        else:
            datasets.append(part)

    whole = combine(datasets)
    if not for_each_part:
        whole = choose_classes(whole, classes, _OWN_CLASS_SETS)
    whole.remarks += remarks + unshared_class_remarks(whole)
    return whole


def _share_variant(found: list[tuple[str, Download]], variant: str | None) -> None:
    """Give each benchmark the words of `variant` that it knows."""
    words = Download(Path(), variant=variant).words()
    unused = set(words)
    for kind, download in found:
        known = [w for w in words if kind in BENCHMARKS and w in BENCHMARKS[kind].variants]
        download.variant = " ".join(known)
        unused -= set(known)
    if unused:
        raise ValueError(f"none of these datasets has the variant {', '.join(sorted(unused))}")


def _has_common_set(kind: str) -> bool:
    return kind in BENCHMARKS and _COMMON_SET in BENCHMARKS[kind].class_sets


def _read(kind: str, download: Download, classes: Any) -> Dataset:
    if kind in BENCHMARKS:
        return BENCHMARKS[kind].load(download)
    if kind == "folders":
        return load_folders(download.root)
    may_lack_labels = asks_for_units(classes) or set_name(classes) == SEVERAL
    path = download.root if kind == "elan" else download.annotations or table_of(download.root)
    return load_table(path, may_lack_labels)


def _class_sets(kind: str, download: Download) -> dict[str, ClassSet]:
    if kind not in BENCHMARKS:
        return _OWN_CLASS_SETS
    sets = dict(BENCHMARKS[kind].class_sets)
    if "macro" in download.expression_types():  # the published counts are of micro-expressions
        return {name: replace(each, published=()) for name, each in sets.items()}
    return sets


def _prepared(data: Dataset, download: Download, classes: Any) -> Dataset:
    """The dataset as read, in the chosen classes and fitted to its frames."""
    if classes is None and not any(entry.label for entry in data.entries) and data.kind == "table":
        classes = "aus"
    data = choose_classes(data, classes, _class_sets(data.kind, download))
    if len(data) == 0:
        raise ValueError(
            f"{download.root}: no clips of {data.kind} were found in the chosen classes"
        )
    table_files = [*data.table_files, *download.tables_found, *filter(None, [download.annotations])]
    data = replace(data, table_files=table_files)
    return repaired(data, clamp=data.kind in BENCHMARKS)
