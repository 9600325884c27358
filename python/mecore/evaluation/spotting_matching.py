"""Matching spotted events with annotated intervals, and choosing thresholds on other people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log

from mecore.datasets.recordings import Expression, Recording
from mecore.evaluation.spotting_search import SpottedEvent
from mecore.spotting.finding import Criteria
from mecore.spotting.scoring import SpottingScore, matched_pairs

HIT = "hit"
FALSE_ALARM = "false alarm"
MISS = "miss"
USUAL_THRESHOLD = Criteria().threshold
_LEAST_IOU = 0.5


@dataclass(frozen=True)
class Match:
    """An event with the annotated interval that it hits, or either of them alone."""

    recording: str
    subject: str
    type: str
    event: SpottedEvent | None
    interval: Expression | None
    prediction: str = ""  # the recogniser's class, for a hit on a labelled interval

    @property
    def outcome(self) -> str:
        """Whether it is a hit, a false alarm or a miss."""
        if self.event and self.interval:
            return HIT
        return FALSE_ALARM if self.event else MISS

    @property
    def onset(self) -> int:
        """The first frame of either side."""
        return min(side.onset for side in (self.event, self.interval) if side)

    @property
    def label(self) -> str:
        """The annotated class, if there is one."""
        return self.interval.label if self.interval else ""


def match(recording: Recording, events: Sequence[SpottedEvent], type_: str) -> list[Match]:
    """Every event and every interval of one type, each in exactly one match."""
    spotted = [event for event in events if event.type == type_]
    true = [interval for interval in recording.intervals if interval.type == type_]
    partners = matched_pairs(_ranges(spotted), _ranges(true), _LEAST_IOU, frames=True)
    found = set(partners.values())
    sides: list[tuple[SpottedEvent | None, Expression | None]] = [
        (event, true[partners[place]] if place in partners else None)
        for place, event in enumerate(spotted)
    ]
    sides += [(None, interval) for place, interval in enumerate(true) if place not in found]
    return [Match(recording.id, recording.subject, type_, *each) for each in sides]


def counted(matches: Sequence[Match]) -> SpottingScore:
    """How many of the matches are hits, false alarms and misses."""
    outcomes = [each.outcome for each in matches]
    return SpottingScore(outcomes.count(HIT), outcomes.count(FALSE_ALARM), outcomes.count(MISS))


def threshold_for(subject: str, scores: Mapping[float, Mapping[str, SpottingScore]]) -> float:
    """The threshold with the best pooled F1 on all other subjects. Ties go to the most usual."""

    def merit(threshold: float) -> tuple[float, float]:
        others = [score for name, score in scores[threshold].items() if name != subject]
        return sum(others, SpottingScore()).f1, -abs(log(threshold / USUAL_THRESHOLD))

    return max(scores, key=merit)


def _ranges(items: Sequence[SpottedEvent | Expression]) -> list[tuple[int, int]]:
    return [(item.onset, item.offset) for item in items]
