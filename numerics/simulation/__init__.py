"""Checks of the limit by experiment: draw finite data sets, fit them with outside solvers, and average the results."""
