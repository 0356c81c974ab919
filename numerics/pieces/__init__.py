"""Which piece of a model holds at a point, and the solution in that piece.

A piece is a part of the parameters' space that has one system of equations. It may be a phase such as exact recovery,
an end of a domain such as `lambda=0`, or a limit such as `lambda=0+`. Start reading at `select.py`.
"""
