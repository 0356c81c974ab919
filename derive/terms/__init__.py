"""Formulas as plain trees (`Term`), with exact algebra and with interval arithmetic that bounds its own errors.

The proof checker is built on this package, so nothing here uses SymPy.
"""
