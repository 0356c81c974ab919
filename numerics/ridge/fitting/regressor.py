"""`NetworkRegressor`: the penalised ridge network as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from numerics.ridge.fitting.validation import checked_estimator, fitted_network
from numerics.support.float64 import Floats


class NetworkRegressor(RegressorMixin, BaseEstimator):
    """Least squares over networks of ridge units, with Klusowski and Barron's ℓ1 or ℓ0 penalty.

    Inputs may have any scale. The optimum is not guaranteed. After `fit`, `network_` is the `Network` and `lambda_` the
    weight of the penalty that was used.

    Args:
        activation: "relu" or "relu2".
        penalty: "l1" for Σ|b|, or "l0" for Σ|b|·‖a‖₀.
        alpha: λ, the weight of the penalty beside the mean squared error. By default it is cross-validated.
        sparsity: The most inputs that a unit may use.
        screen: With λ cross-validated, fit again without the inputs that only follow noise, if that lowers the
            held-out error.
        random_state: Decides the folds and the search.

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
    ) -> None:
        self.activation = activation
        self.penalty = penalty
        self.alpha = alpha
        self.sparsity = sparsity
        self.screen = screen
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        estimator, response = (
            checked_estimator(self.activation, self.penalty, self.sparsity, self.screen),
            getattr(y, "name", None),
        )
        points, responses = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        names = list(getattr(self, "feature_names_in_", [f"x{number + 1}" for number in range(points.shape[1])]))
        is_whole = isinstance(self.random_state, int | np.integer)
        seed = int(self.random_state if is_whole else check_random_state(self.random_state).randint(2**31))
        self.network_ = fitted_network(
            points, responses.astype(np.float64), names, str(response or "y"), estimator, self.alpha, seed
        )
        self.lambda_ = self.network_.lambda_
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.network_(validate_data(self, X, dtype=np.float64, reset=False)))
