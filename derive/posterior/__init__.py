"""The least error that any estimator can have: the potential with posterior means in place of proxes."""
