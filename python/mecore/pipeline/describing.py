"""Describing the clips of one source: a worker's share of an extraction."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mecore.faces.cuts import Cut
from mecore.faces.key_frames import Cuts
from mecore.faces.rules import Cropping
from mecore.io.clip import Clip
from mecore.io.errors import INPUT_ERRORS
from mecore.io.footage import TRACKS, Footage
from mecore.io.grey import check_length
from mecore.io.reading import Reader, stream
from mecore.pipeline.describers import Describer
from mecore.pipeline.encoding import content_key
from mecore.pipeline.familiarity import movement
from mecore.pipeline.view import View
from mecore.preparation.recipe import Preparation, PreparedClip


@dataclass(frozen=True)
class Description:
    """The part of a view that holds nothing learnt. Views that agree in it share their features."""

    preparation: Preparation
    describer: Describer

    @classmethod
    def of(cls, view: View) -> Self:
        """That of a view."""
        return cls(view.preparation, view.describer)

    @cached_property
    def lasting_key(self) -> str | None:
        """A key that holds in later runs too. None for a function that is not registered."""
        try:
            return content_key(self.preparation, self.describer)
        except ValueError:
            return None

    @property
    def key(self) -> str:
        """A key that holds within this run."""
        return self.lasting_key or repr(self)


@dataclass(frozen=True)
class Described:
    """One clip under one description, with the facts that reading it showed."""

    features: NDArray[Any]
    fps: float  # 0 where it is unknown
    has_apex: bool  # whether a valid one was annotated
    remarks: tuple[str, ...]
    movement: float  # of the cropped clip

    def as_arrays(self) -> dict[str, NDArray[Any]]:
        """For the cache. The facts share one array, since each takes a while to write."""
        facts = [self.fps, self.has_apex, self.remarks, self.movement]
        return {"features": self.features, "facts": np.array(json.dumps(facts))}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `as_arrays`."""
        fps, has_apex, remarks, movement = json.loads(arrays["facts"].item())
        return cls(arrays["features"], fps, has_apex, tuple(remarks), movement)


@dataclass(frozen=True)
class SourceTask:
    """Clips that one pass over a source reads, and what is wanted of each."""

    clips: Sequence[Clip]
    cropping: Cropping
    descriptions: Sequence[Description]


def describe_source(task: SourceTask) -> list[list[Described] | str]:
    """For each clip, its result under each description, or why it cannot be used."""
    make_reader = partial(reader_for, task.descriptions, task.cropping)
    results: list[list[Described] | str] = [""] * len(task.clips)
    for position, footage in stream(task.clips, make_reader):
        if isinstance(footage, Exception):
            results[position] = str(footage)
            continue
        try:
            results[position] = describe(footage, task.descriptions)
        except INPUT_ERRORS as error:
            results[position] = str(error)
    return results


def reader_for(descriptions: Sequence[Description], cropping: Cropping, clip: Clip) -> Reader[Cuts]:
    """A reader that crops a clip for these descriptions, and works out nothing else."""
    cuts = {description.preparation.cut for description in descriptions}
    facts = {fact for description in descriptions for fact in description.describer.facts}
    if any(description.preparation.shape_free for description in descriptions):
        facts.add("landmarks")
    return cropping.reader(clip, cuts, facts.intersection(TRACKS))


def describe(cuts: Mapping[Cut, Footage], descriptions: Sequence[Description]) -> list[Described]:
    """One cropped clip under each description."""
    clip = PreparedClip(cuts)
    movements = {cut: movement(footage.frames) for cut, footage in cuts.items()}
    described = []
    for description in descriptions:
        cut = description.preparation.cut
        cropped = cuts[cut]
        check_length(len(cropped.frames))
        features = description.describer(clip.under(description.preparation))
        has_apex = cropped.apex is not None
        described.append(
            Described(features, cropped.fps or 0, has_apex, cropped.remarks, movements[cut])
        )
    return described
