"""From an estimator to its high-dimensional limit, by the convex Gaussian min-max theorem."""
