"""The target where a clip has any number of labels, as with action units.

Each label is a question of yes or no. All share the features, the kernel matrices and the tuned
settings, and each has its own machine, calibration and threshold.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mecore.learning import metrics, svm
from mecore.learning.arrays import Indices, Matrix
from mecore.learning.calibration import ABSENT, Calibration
from mecore.learning.decisions import YesOrNo
from mecore.learning.folds import rarest_labels
from mecore.learning.sigmoids import Sigmoids, fit_sigmoids, sigmoid
from mecore.learning.targets import Loss, Target

_LEAST_PEOPLE = 2  # with a label, and without it; a single one is never held out and trained on


@dataclass(frozen=True, eq=False)
class SeveralLabels(Target):
    """`codes` is a 0/1 matrix, with a column for each of the `classes`."""

    multilabel = True
    n_inner_folds = 3  # an SVM trains a machine for each label in each, and five gain little

    @classmethod
    def of_matrix(cls, matrix: Any, classes: Any, groups: Any, name: str, cv: Any = None) -> Self:
        """The target of a 0/1 matrix. `name` says whose it is, in an error."""
        codes = np.asarray(matrix, np.intp)
        if (codes == codes[:1]).all():
            raise ValueError(f"all clips of {name} have the same labels, so nothing can be learnt")
        return cls(np.asarray(classes), codes, None if groups is None else np.asarray(groups), cv)

    def strata(self, rows: Indices) -> Indices:
        return rarest_labels(self.codes, rows)

    def memberships(self, rows: Indices) -> NDArray[np.bool_]:
        # Labels that always come together cannot be told apart, so they count once.
        return np.unique(self._taught(rows).T, axis=0)

    def own_machines(self, rows: Indices) -> YesOrNo:
        n_clips = self.codes[rows].sum(axis=0)
        taught = np.flatnonzero((n_clips > 0) & (n_clips < len(rows)))
        always = np.flatnonzero(n_clips == len(rows))
        return YesOrNo(taught, len(self.classes), np.zeros(len(taught)), always)

    def goals(self, rows: Indices) -> Matrix:
        return np.where(self._taught(rows), 0.5, -0.5)

    def clip_weights(self, rows: Indices, class_weight: Any) -> NDArray[np.float64]:
        # One weight for all of a clip's labels lets them share the regression's factorisation.
        of_yes, of_no = self._side_weights(rows, class_weight).T
        by_label = np.where(self._taught(rows), of_yes, of_no)
        return by_label.mean(axis=1) if by_label.size else np.ones(len(rows))

    def log_loss(self, rows: Indices, tested: Indices) -> Loss:
        has_label = self.codes[tested][:, self.own_machines(rows).classes] == 1
        n_alike = np.where(has_label, has_label.sum(axis=0), (~has_label).sum(axis=0))
        shares = 1 / n_alike
        shares /= shares.sum(axis=0)
        doubt = 1 / (len(tested) + 2)
        goals = np.where(has_label, 1 - doubt, doubt)

        def loss(outputs: Matrix) -> tuple[float, Matrix]:
            # Thresholds come later. Here each lies midway between the means of its two sides.
            logits = outputs - (shares * outputs).sum(axis=0)
            value = (shares * (np.logaddexp(0, logits) - goals * logits)).sum()
            errors = shares * (sigmoid(logits) - goals)
            return value, errors - shares * errors.sum(axis=0)

        return loss

    def svm_machines(self, rows: Indices, class_weight: Any, multiclass: str) -> svm.Machines:
        weights = self._side_weights(rows, class_weight)
        return svm.yes_against_no(self._taught(rows), weights, self.own_machines(rows))

    def calibrate(self, scores: Matrix, rows: Indices) -> tuple[Calibration, float]:
        has_label = self.codes[rows] == 1
        is_usable = abs(scores) < -ABSENT
        people = rows if self.groups is None else self.groups[rows]
        person_of_clip = np.unique(people, return_inverse=True)[1]
        for is_on_side in (has_label, ~has_label):
            shows_side = np.zeros((person_of_clip.max() + 1, len(self.classes)), bool)
            clips, labels = np.nonzero(is_on_side & is_usable)
            shows_side[person_of_clip[clips], labels] = True
            is_usable &= shows_side.sum(axis=0) >= _LEAST_PEOPLE
        return fit_sigmoids(scores, has_label, is_usable)

    def calibrate_logits(self, scores: Matrix, rows: Indices) -> Calibration:
        return self.calibrate(scores, rows)[0]

    def uncalibrated(self) -> Calibration:
        return Sigmoids.plain(len(self.classes))

    def uf1(self, decisions: Indices, rows: Indices) -> float:
        return float(metrics.mean_f1(metrics.label_confusions(self.codes[rows], decisions)))

    def _taught(self, rows: Indices) -> NDArray[np.bool_]:
        """(clips, labels), for the labels that some of these rows have and some lack."""
        return self.codes[rows][:, self.own_machines(rows).classes] == 1

    def _side_weights(self, rows: Indices, class_weight: Any) -> Matrix:
        """For each taught label, the factors on C for the clips with it and without it."""
        if class_weight == "balanced":
            shares = self._taught(rows).mean(axis=0)
            return 0.5 / np.column_stack([shares, 1 - shares])
        of_yes = self.named_weights(class_weight or {})[self.own_machines(rows).classes]
        return np.column_stack([of_yes, np.ones(len(of_yes))])
