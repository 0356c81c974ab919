"""Spectra, Barron norms, the ridge representation and its approximation bounds."""
