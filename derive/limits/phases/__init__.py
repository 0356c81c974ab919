"""Where an estimator does not exist, and where its weights are exactly zero."""
