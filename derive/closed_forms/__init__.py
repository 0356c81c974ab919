"""Formulas derived from a model: total derivatives, expansions, best values and theorems."""
