"""Which piece of a model holds at a point, and the solution in that piece.

A piece is a part of the parameters' space that has one system of equations: a phase, a closed end of a domain, or a
limit such as `lambda=0+`. `select.py` is the place to start.
"""
