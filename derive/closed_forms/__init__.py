"""Formulas derived from a model: total derivatives, expansions and best values."""
