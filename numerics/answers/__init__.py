"""Answers at one point and on a grid. A limit such as `lambda=0+` is checked against solutions at small values."""
