"""Ways to compute a model's outputs from its equations. Each declares which commands it can serve."""
