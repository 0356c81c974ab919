"""Tables, plots, derivations and the full report."""
