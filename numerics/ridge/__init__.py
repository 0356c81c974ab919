"""Ridge-function approximation in numbers: norms, networks and their errors."""
