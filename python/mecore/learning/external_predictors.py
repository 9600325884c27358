"""A user's fitted classifier as the predictor of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from mecore.learning.arrays import Indices, Matrix
from mecore.learning.calibration import ABSENT
from mecore.learning.conventions import Convention
from mecore.learning.decisions import Decision
from mecore.learning.learner import Predictor

CANNOT_BE_SAVED = "a model with your own estimator cannot be saved: files hold no code"
_LEAST_PROBABILITY = 1e-12  # keeps the logarithm finite


class _UnsavedPredictor(Predictor):
    def identity(self) -> NoReturn:
        raise ValueError(CANNOT_BE_SAVED)


@dataclass(frozen=True, eq=False)
class ExternalPredictor(_UnsavedPredictor):
    """A fitted classifier. One without `predict_proba` gives its choice a probability of 1."""

    classifier: Any
    convention: Convention
    names: NDArray[Any]  # what it calls each class
    trained: Indices  # the classes that it has seen

    def scores(self, features: Sequence[NDArray[Any]]) -> Matrix:
        inputs = self.convention.inputs(side_by_side(features))
        columns = self.convention.column_names(self.classifier, self.names, self.trained)
        with self.convention.seeded(0):  # predicting draws numbers too, and would upset a training
            probabilities = self._probabilities(inputs, columns)
        classes = [self.names.tolist().index(name) for name in columns]
        scores = np.full((len(inputs), len(self.names)), ABSENT)
        scores[:, classes] = np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
        return scores

    def margins(self, features: NDArray[Any]) -> NDArray[np.float64]:
        """Of two classes, how far the second is ahead, as finely as the classifier tells it."""
        has_probabilities = hasattr(self.classifier, "predict_proba")
        if not has_probabilities and hasattr(self.classifier, "decision_function"):
            return np.ravel(self.classifier.decision_function(self.convention.inputs(features)))
        of_first, of_second = self.scores([features]).T
        return of_second - of_first

    def _probabilities(self, inputs: NDArray[Any], columns: list[Any]) -> Matrix:
        name = type(self.classifier).__name__
        if not hasattr(self.classifier, "predict_proba"):
            choices = np.ravel(self.classifier.predict(inputs))
            is_chosen = choices[:, None] == np.array(columns)
            if not is_chosen.any(axis=1).all():
                raise ValueError(f"{name} predicts labels that it was not trained on")
            return is_chosen.astype(float)

        probabilities = np.asarray(self.classifier.predict_proba(inputs), float)
        if probabilities.shape != (len(inputs), len(columns)):
            raise ValueError(
                f"{name} gives probabilities of the shape {probabilities.shape} for "
                f"{len(inputs)} clips and {len(columns)} classes; it needs one output a class"
            )
        if not (probabilities >= 0).all():
            raise ValueError(
                f"{name} gives negative or NaN probabilities. If its module ends without a "
                "softmax, give skorch criterion=torch.nn.CrossEntropyLoss"
            )
        return probabilities


@dataclass(frozen=True, eq=False)
class ClassifiersOfLabels(_UnsavedPredictor):
    """A fitted classifier of no and yes for each of the labels that `decision` has."""

    classifiers: Sequence[ExternalPredictor]
    decision: Decision

    def scores(self, features: Sequence[NDArray[Any]]) -> Matrix:
        joined = side_by_side(features)
        logits = np.empty((len(features[0]), len(self.classifiers)))
        for label, classifier in enumerate(self.classifiers):
            logits[:, label] = classifier.margins(joined)
        return self.decision.scores(logits)


@dataclass(frozen=True, eq=False)
class NetworkOfLabels(_UnsavedPredictor):
    """A fitted skorch network with a sigmoid for each of a clip's several labels."""

    network: Any
    convention: Convention
    decision: Decision

    def scores(self, features: Sequence[NDArray[Any]]) -> Matrix:
        inputs = self.convention.inputs(side_by_side(features))
        with self.convention.seeded(0):
            probabilities = np.asarray(self.network.predict_proba(inputs), float)
        # After logits, skorch gives no and yes along a middle axis.
        of_yes = probabilities.reshape(len(inputs), -1, self.decision.n_classes)[:, -1]
        if not (of_yes >= 0).all():
            raise ValueError(f"{type(self.network).__name__} gives negative or NaN probabilities")
        of_yes = of_yes[:, self.decision.classes].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return self.decision.scores(np.log(of_yes / (1 - of_yes)))


def side_by_side(features: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The features of all views in one array. Those of a lone view may be pictures."""
    return features[0] if len(features) == 1 else np.hstack(features)
