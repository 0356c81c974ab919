"""How the matrix of features couples the samples to the weights."""
