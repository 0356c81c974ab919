"""Writes a model as a solver in Python, MATLAB or R that stands alone: its formulas, and a short root finder."""
