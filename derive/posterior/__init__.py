"""The Bayes-optimal error: the least that any estimator can have on some data, and what message passing reaches.

The derivation is that of an estimator, with posterior means in place of the proximal maps of a loss and a penalty.
"""
