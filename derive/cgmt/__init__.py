"""From an estimator to its fixed-point equations by the convex Gaussian min-max theorem."""
