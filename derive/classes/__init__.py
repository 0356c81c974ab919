"""The high-dimensional limit of a linear classifier for K Gaussian classes, with a ridge penalty.

The derivation is that of an estimator with one score, with K×K matrices in place of the scalar unknowns.
"""
