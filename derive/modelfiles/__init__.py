"""From a model file or an `Estimator` to a `Model`."""
