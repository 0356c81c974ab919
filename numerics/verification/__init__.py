"""Claims over ranges: the search for a proof or a counterexample, and certificates."""
