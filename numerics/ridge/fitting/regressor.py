"""`NetworkRegressor`: a penalised network with one hidden layer, as a scikit-learn regressor.

The prediction is a linear function plus Σ b·activation(a·x - t) with ‖a‖₁ = 1, and the fit minimises the mean loss plus
λ times a penalty on the weights b. This module only adapts scikit-learn's interface, and `NetworkEstimator` starts the
fit.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from derive.errors import unknown_name
from numerics.ridge.fitting.estimator import NetworkEstimator
from numerics.ridge.fitting.sample import WeightedRows, checked_weights
from numerics.support.float64 import Floats


class NetworkRegressor(RegressorMixin, NetworkEstimator):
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

    # A pickle names this module, and holds only the parameters that its release had.
    loss = "squared"
    threshold: float | None = None
    maps = True
    cv: Any = None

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
        sample = WeightedRows(points, responses.astype(np.float64), checked_weights(sample_weight, len(points)))
        return self._fit(sample, y, self.loss, self.threshold)

    def predict(self, X: Any) -> Floats:
        return self._scores(X)
