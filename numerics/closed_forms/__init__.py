"""Formulas and series of a model, checked against its solutions."""
