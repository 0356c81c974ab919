"""`NetworkRegressor` and `NetworkClassifier`: the penalised ridge network as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from derive.errors import InputError, unknown_name
from numerics.data.variables import Column
from numerics.ridge.fitting.options import Options
from numerics.ridge.fitting.sample import Sample, checked_weights
from numerics.ridge.fitting.training import fitted_network
from numerics.support.float64 import Floats


class _NetworkEstimator(BaseEstimator):
    """What the regressor and the classifier share."""

    def _fit(self, sample: Sample, target: Any, loss: str, threshold: float | None, **record: Any) -> Self:
        is_whole = isinstance(self.random_state, int | np.integer)
        seed = self.random_state if is_whole else check_random_state(self.random_state).randint(2**31)
        options = Options(
            activation=self.activation,
            penalty=self.penalty,
            lambda_=self.alpha,
            sparsity=self.sparsity,
            screen=self.screen,
            maps=self.maps,
            loss=loss,
            threshold=threshold,
            seed=int(seed),
        )
        splits = None
        if self.cv is not None:
            splitter = check_cv(self.cv, sample.responses, classifier=is_classifier(self))
            rows = np.arange(len(sample.points))
            splits = [(rows[fitted], rows[held]) for fitted, held in splitter.split(sample.points, sample.responses)]
        names = getattr(self, "feature_names_in_", [f"x{number + 1}" for number in range(self.n_features_in_)])
        columns = [Column(str(name)) for name in names]
        response = str(getattr(target, "name", None) or "y")
        self.network_ = fitted_network(sample, columns, response, options, splits=splits, record=record)
        self.lambda_ = self.network_.lambda_
        return self

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.network_.scores(validate_data(self, X, dtype=np.float64, reset=False)))


class NetworkRegressor(RegressorMixin, _NetworkEstimator):
    """Regression over networks of ridge units, with Klusowski and Barron's ℓ1 or ℓ0 penalty.

    Inputs may have any scale and shape. The optimum is not guaranteed. After `fit`, `network_` is the `Network` and
    `lambda_` the weight of the penalty that was used.

    Args:
        activation: "relu" or "relu2".
        penalty: "l1" for Σ|b|, or "l0" for Σ|b|·‖a‖₀.
        alpha: λ, the weight of the penalty beside the mean loss. By default it is cross-validated.
        sparsity: The most inputs that a unit may use.
        screen: With λ cross-validated, fit again without the inputs that only follow noise, if that lowers the
            held-out error.
        random_state: Decides the folds and the search.
        loss: "squared", or "huber" for responses of which some may be far off.
        threshold: The residual at which the Huber loss turns linear. By default 1.345 deviations of the noise.
        maps: Choose a monotone map for each input that is skewed or has far values.
        cv: The folds, as scikit-learn takes them. By default five at random, or one of them above 5,000 rows.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).uniform(0, 10, (200, 3))
    >>> NetworkRegressor().fit(x, abs(x[:, 1] - 4)).network_.inputs_used[0]
    'x2'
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
        loss: str = "squared",
        threshold: float | None = None,
        maps: bool = True,
        cv: Any = None,
    ) -> None:
        self.activation = activation
        self.penalty = penalty
        self.alpha = alpha
        self.sparsity = sparsity
        self.screen = screen
        self.random_state = random_state
        self.loss = loss
        self.threshold = threshold
        self.maps = maps
        self.cv = cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.loss not in ("squared", "huber"):
            raise unknown_name("loss for a regression", self.loss, ("squared", "huber"))
        points, responses = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        sample = Sample(points, responses.astype(np.float64), checked_weights(sample_weight, len(points)))
        return self._fit(sample, y, self.loss, self.threshold)

    def predict(self, X: Any) -> Floats:
        return self._scores(X)


class NetworkClassifier(ClassifierMixin, _NetworkEstimator):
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
        sample = Sample(points, responses.astype(np.float64), checked_weights(sample_weight, len(points)))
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
