"""Reads a model that the user states, as a TOML file or as an `Estimator`, and derives its `Model`."""
