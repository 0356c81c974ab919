"""Penalties with a formula for their prox. Each file defines one `ExplicitProx`, which a model file names by `kind`."""
