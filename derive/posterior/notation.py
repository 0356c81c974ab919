"""The four functions in which the Bayes equations are stated, before a prior's and a likelihood's laws go in."""

from derive.formulas.operators import Operator


class WeightError(Operator, text="mmse({0})", latex=r"\operatorname{{mmse}}\!\left({0}\right)"):
    """The least mean square error of a true weight that is seen through normal noise of a given variance."""


class WeightInformation(Operator, text="I({0})", latex=r"I\!\left({0}\right)"):
    """The mutual information between a true weight and what is seen of it through such noise."""


class SampleInformation(Operator, text="J({0})", latex=r"J\!\left({0}\right)"):
    """Fisher's information in a response about the known part ω of its score, given the variance of the rest."""


class SampleEntropy(Operator, text="H({0})", latex=r"H\!\left({0}\right)"):
    """The entropy of a response given ω, at the same variance."""
