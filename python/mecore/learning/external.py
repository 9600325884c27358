"""A user's scikit-learn classifier as the learner of a method."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from mecore._checks import whole
from mecore.learning.arrays import Indices
from mecore.learning.conventions import Convention, convention_of, refuse_trained_modules
from mecore.learning.external_predictors import (
    CANNOT_BE_SAVED,
    ClassifiersOfLabels,
    ExternalPredictor,
    NetworkOfLabels,
    side_by_side,
)
from mecore.learning.interrupts import passing_on_ctrl_c
from mecore.learning.learner import MOST_SEED, Learner, Option, Predictor, Tables
from mecore.learning.seeding import seeded_clone
from mecore.learning.targets import Target

PARAMETER_PREFIX = "classifier__"
_NO_AND_YES = np.array([0, 1])  # the classes, for one of a clip's several labels


@dataclass(frozen=True, eq=False)
class ExternalLearner(Learner):
    """Fits a clone of `classifier` on the views' features, side by side.

    Its parameters are settings, as `classifier__C`. Where it is the method itself, it
    `has_plain_names`: no SVM of ours could be meant, so plain `C` is as good.

    Where a clip has several labels, each gets a clone. Only a network can learn them all at once.
    """

    classifier: Any
    has_plain_names: bool = False
    random_state: int = 0  # for PyTorch, and for each part whose own is None

    gives_probabilities = True
    shows_weights = False
    libraries = ("scikit-learn",)

    def __post_init__(self) -> None:
        is_estimator = all(hasattr(self.classifier, name) for name in ("fit", "get_params"))
        if not is_estimator or isinstance(self.classifier, type):
            raise ValueError(
                f"classifier must be a scikit-learn classifier, such as LogisticRegression(), not "
                f"{self.classifier!r}"
            )
        refuse_trained_modules(self.classifier)
        self._normalize({"random_state": whole("random_state", self.random_state, 0, MOST_SEED)})

    def identity(self) -> NoReturn:
        raise ValueError(CANNOT_BE_SAVED)

    def settings(self) -> dict[str, Any]:
        parameters = self.classifier.get_params(deep=False)
        named = {
            PARAMETER_PREFIX + name: value
            for name, value in parameters.items()
            if not name.startswith("_")  # skorch lists its private attributes too
        }
        return {"classifier": self.classifier, "random_state": self.random_state, **named}

    def accepts(self, name: str) -> bool:
        return name in ("classifier", "random_state") or self._is_parameter(name)

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        from sklearn.base import clone

        parameters = {
            name.removeprefix(PARAMETER_PREFIX): value
            for name, value in settings.items()
            if self._is_parameter(name)
        }
        classifier = self.classifier
        if parameters:
            classifier = clone(classifier).set_params(**parameters)
        random_state = settings.get("random_state", self.random_state)
        return replace(self, classifier=classifier, random_state=random_state)

    def _is_parameter(self, name: str) -> bool:
        if name == "classifier" or not (self.has_plain_names or name.startswith(PARAMETER_PREFIX)):
            return False
        parameter = name.removeprefix(PARAMETER_PREFIX)
        known = self.classifier.get_params()
        # skorch hands `module__width` to the class in `module`, and lists it only once it is set.
        owner = parameter.rpartition("__")[0]
        return parameter in known or isinstance(known.get(owner), type)

    @property
    def runs_alone(self) -> bool:
        return convention_of(self.classifier).runs_alone

    def fit(self, tables: Tables, target: Target, rows: Indices, option: Option) -> Predictor:
        features = side_by_side([table.take(rows) for table in tables])
        groups = None if target.groups is None else target.groups[rows]
        codes = target.codes[rows]
        if not target.multilabel:
            return self._classifier_of(target.classes, features, codes, groups)

        decision = target.own_machines(rows)
        convention = convention_of(self.classifier)
        if convention.has_output_for_each_label:
            goals = codes.astype(np.float32)
            network = self._fitted(self.classifier, convention, features, goals, groups)
            return NetworkOfLabels(network, convention, decision)
        classifiers = [
            self._classifier_of(_NO_AND_YES, features, codes[:, label], groups)
            for label in decision.classes
        ]
        return ClassifiersOfLabels(classifiers, decision)

    def _classifier_of(
        self, classes: NDArray[Any], features: NDArray[Any], codes: Indices, groups: Any
    ) -> ExternalPredictor:
        from sklearn.dummy import DummyClassifier

        trained = np.unique(codes)
        classifier = self.classifier if len(trained) > 1 else DummyClassifier()
        convention = convention_of(classifier)
        names = convention.class_names(classes, trained)
        fitted = self._fitted(classifier, convention, features, names[codes], groups)
        return ExternalPredictor(fitted, convention, names, trained)

    def _fitted(
        self,
        classifier: Any,
        convention: Convention,
        features: NDArray[Any],
        labels: NDArray[Any],
        groups: Any,
    ) -> Any:
        classifier = seeded_clone(classifier, self.random_state)
        with convention.seeded(self.random_state), passing_on_ctrl_c():
            _fit(classifier, convention.inputs(features), labels, groups)
        return classifier


def _fit(classifier: Any, features: NDArray[Any], labels: NDArray[Any], groups: Any) -> None:
    from sklearn import config_context

    try:
        if groups is not None and _asks_for_groups(classifier):
            with config_context(enable_metadata_routing=True):
                classifier.fit(features, labels, groups=groups)
        else:
            classifier.fit(features, labels)
    except ValueError as error:
        if features.ndim > 2:
            error.add_note(
                f"It was given pictures of the shape {features.shape}. For a row of numbers for "
                "each clip, set inputs='features', or give it to a method as classifier=."
            )
        raise


def _asks_for_groups(classifier: Any) -> bool:
    """By its own signature, or by scikit-learn's routing for a part, such as a splitter."""
    from sklearn import config_context
    from sklearn.utils.metadata_routing import get_routing_for_object
    from sklearn.utils.validation import has_fit_parameter

    if has_fit_parameter(classifier, "groups"):
        return True
    try:
        with config_context(enable_metadata_routing=True):
            return bool(get_routing_for_object(classifier).consumes("fit", ["groups"]))
    except NotImplementedError:  # how an estimator says that it routes nothing
        return False
