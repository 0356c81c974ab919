"""The base class of `NetworkRegressor` and `NetworkClassifier`, which joins scikit-learn to the fitting code.

Both fit a network with one hidden layer, a linear function plus Σ b·activation(a·x - t), by minimising the mean loss
plus λ times a penalty on the coefficients b. As scikit-learn estimators, they can be used in its pipelines and
searches.

This class turns an estimator's parameters, random state and cross-validation splitter into a call of `fitted_network`.
The parameter `alpha` is λ, or None to choose it by cross-validation. The result is kept as `network_`, and the λ that
was used as `lambda_`.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from numerics.data.variables import Column
from numerics.ridge.fitting.options import Options
from numerics.ridge.fitting.sample import WeightedRows
from numerics.ridge.fitting.training import fitted_network
from numerics.support.float64 import Floats


class NetworkEstimator(BaseEstimator):
    """What the regressor and the classifier share. Each subclass sets the parameters that `_fit` reads."""

    def _fit(self, sample: WeightedRows, target: Any, loss: str, threshold: float | None, **record: Any) -> Self:
        """Fit the network to validated rows.

        `target` is the user's y, used only for its name. `threshold` is the residual at which the Huber loss turns
        linear. `record` has notes on how the fit was made, which are stored with the network.
        """
        is_whole = isinstance(self.random_state, int | np.integer)
        if is_whole:
            seed = self.random_state
        else:
            seed = check_random_state(self.random_state).randint(2**31)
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
            record["folds_given"] = True
        names = getattr(self, "feature_names_in_", [f"x{number + 1}" for number in range(self.n_features_in_)])
        columns = [Column(str(name)) for name in names]
        response = str(getattr(target, "name", None) or "y")
        self.network_ = fitted_network(sample, columns, response, options, splits=splits, record=record)
        self.lambda_ = self.network_.lambda_
        return self

    def _scores(self, X: Any) -> Floats:
        """The network's output for each row: a prediction, or a classifier's log-odds."""
        check_is_fitted(self)
        return np.asarray(self.network_.scores(validate_data(self, X, dtype=np.float64, reset=False)))
