"""The data models that a model file can name by `kind` in its `[data]` table.

A data model is the joint law of a sample's features x and its response y, under which an estimator's high-dimensional
limit is derived and simulated. With p features and the true weights w0, let u = x·w0/√p be the true score:

- "mixture": two Gaussian classes, with the label y = ±1;
- "teacher": y = ±1, where the probability of +1 is a function of u, as in logistic regression;
- "linear": y is u plus noise;
- "response": y has any law that depends on u, such as a Poisson law.

Each entry is "module:class", for a subclass of `derive.problems.data.Data`. A new data model needs one line here. The
kind "classes", for K Gaussian classes, has a derivation of its own and is read by `derive.modelfiles.classes`.
"""

KINDS = {
    "mixture": "derive.problems.mixture:Mixture",
    "teacher": "derive.problems.teacher:Teacher",
    "linear": "derive.problems.linear:Linear",
    "response": "derive.problems.response:Response",
}
