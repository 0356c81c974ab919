"""`NetworkClassifier`: a penalised network with one hidden layer, as a scikit-learn classifier of two classes.

The log-odds are a linear function plus a sum of ridge units Σ b·activation(a·x - t), with ‖a‖₁ = 1. The fit minimises
the mean logistic loss plus λ (`alpha`) times the penalty: Σ|b| for "l1", or Σ|b|·‖a‖₀ for "l0". This module only adapts
scikit-learn's interface, so that the fit can be used in its pipelines and searches. `NetworkEstimator` starts the fit.

`sparsity` is the most inputs that a unit may use. `screen` fits again without the inputs that only follow noise, and
`maps` passes skewed inputs through a monotone map.
"""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from derive.errors import InputError
from numerics.ridge.fitting.estimator import NetworkEstimator
from numerics.ridge.fitting.sample import WeightedRows, checked_weights
from numerics.support.float64 import Floats


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    """Logistic regression for two classes over networks of ridge units, with the ℓ1 or ℓ0 penalty.

    The arguments are those of `NetworkRegressor`. After `fit`, `network_` gives the probability of `classes_[1]`.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> model = NetworkClassifier().fit(x, np.where(abs(x[:, 0]) < 0.5, "near", "far"))
    >>> model.predict([[0.1, 0], [0.9, 0]]).tolist()
    ['near', 'far']
    """

    def __init__(
        self,
        activation: str = "relu",
        penalty: str = "l1",
        alpha: float | None = None,
        sparsity: int | None = None,
        screen: bool = True,
        random_state: Any = 0,
        *,
        maps: bool = True,
        cv: Any = None,
    ) -> None:
        self.activation = activation
        self.penalty = penalty
        self.alpha = alpha
        self.sparsity = sparsity
        self.screen = screen
        self.random_state = random_state
        self.maps = maps
        self.cv = cv

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        points, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes, responses = np.unique(labels, return_inverse=True)
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. Use OneVsRestClassifier for {len(classes)} classes"
            )
        sample = WeightedRows(points, responses.astype(np.float64), checked_weights(sample_weight, len(points)))
        self._fit(sample, y, "logistic", None, classes=list(map(str, classes)))
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`."""
        return self._scores(X)

    def predict_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        return np.asarray(special.expit(np.column_stack([-scores, scores])))

    def predict(self, X: Any) -> Any:
        is_second = self._scores(X) > 0
        return self.classes_[is_second.astype(np.intp)]
