"""The numbers of a Bayes-optimal model: its posterior means by quadrature in float64, and the search for its roots."""
