"""Answers at one point and on a grid, with each limit checked against the solutions nearby."""
