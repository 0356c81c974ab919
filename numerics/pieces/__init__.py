"""Which piece of a model holds at a point, and the solution in that piece."""
