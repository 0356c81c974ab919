"""What a user poses: an estimator, and a model of the data. Each data model has a file of its own."""
