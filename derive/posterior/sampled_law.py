"""The law of a response y given its true score u, read from the way in which a data model draws its samples.

The true score is the linear predictor under the true weights. The engine computes the Bayes error, the least error that
any estimator can reach, and needs the law of y given u as the likelihood. A data model only says how to draw y, as a
formula or a law in u and in further random draws: the sample's class, a uniform number in [0, 1], or others such as a
noise or a flip of the label. This module averages those draws out.

Every `Law` is a finite mixture. Each `Component` has a mixing weight (`share`) and a distribution (`Family`), such as a
point mass (an atom) or a normal. A discrete draw is summed over. For a draw e with a density, three cases have
formulas, and any other is refused:

- e enters only a mixing weight, which is then replaced by its mean over e.
- e shifts the response linearly. For a standard normal e, y = u + 2e has the law N(u, 4).
- e is compared with thresholds. For a standard normal e, y = sign(u + e) is 1 with the probability Φ(u).
"""

from itertools import product

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.families import Family, Normal, PointMass
from derive.calculus.laws import Component, Law, mixture
from derive.calculus.piecewise import branches_of
from derive.calculus.probability import as_probability
from derive.calculus.signs import known_sign
from derive.calculus.spectra import Uniform
from derive.errors import InputError
from derive.formulas.integral import GaussianIntegral
from derive.formulas.printing import to_text
from derive.formulas.special import Phi
from derive.formulas.stable import complement
from derive.formulas.trees import absolute
from derive.posterior.blurred import with_atoms_merged
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.sampling import checked_sampling


def law_given_score(data: Data) -> Law:
    """The law of y given u, with the sample's other draws averaged out."""
    sampling = checked_sampling(data)
    # The Bayes equations are for centred normal features (the symbol z), and true weights that are not rescaled.
    if sampling.feature != s.z or data.signal_scale != 1:
        raise InputError(
            f"{type(data).__name__}.sampling() gives no law of y given the true score of normal features, and is not "
            "the plain mixture; for a Bayes error, leave its feature as z and write its response in u"
        )
    response = sampling.response
    law = response if isinstance(response, Law) else mixture((1, PointMass(response)))
    draws = {s.true_class: sampling.classes, **sampling.draws, s.uniform: mixture((1, Uniform(0, 1)))}
    used = {name: with_atoms_merged(own) for name, own in draws.items() if law.as_expression().has(name)}
    # The Bayes error is a limit as the number of features p grows, so the likelihood must not depend on p.
    if any(each.as_expression().has(s.p) for each in (law, *used.values())):
        raise InputError(f"the response of {type(data).__name__}.sampling() changes with p; write its limit instead")
    if not used:
        return law
    shares: dict[Family, Expr] = {}
    for chosen in product(*(own.components for own in used.values())):
        chance = sp.Mul(*(component.share for component in chosen))
        families = dict(zip(used, (component.family for component in chosen), strict=True))
        for share, family in _averaged(law, families):
            shares[family] = shares.get(family, sp.S.Zero) + chance * share
    return mixture(*((share, family) for family, share in shares.items() if share != 0))


def _averaged(law: Law, families: dict[Symbol, Family]) -> list[Component]:
    """The law's components averaged over the draws, where `families` has one distribution for each draw.

    The draws that are point masses are substituted first, and the others are then averaged out one at a time.
    """
    atoms = {name: family.args[0] for name, family in families.items() if isinstance(family, PointMass)}
    components = list(law.at(atoms).components)
    for name, family in families.items():
        if name not in atoms:
            components = [part for component in components for part in _over_draw(component, name, family)]
    return components


def _over_draw(component: Component, name: Symbol, drawn: Family) -> list[Component]:
    """One component, averaged over a draw that has a density."""
    share, family = component
    if not family.has(name):
        mean_share = mixture((1, drawn)).expectation(share, name) if share.has(name) else share
        if not mean_share.has(GaussianIntegral):  # the mean has a closed form
            return [Component(mean_share, family)]
    elif not share.has(name):
        moved = _with_linear_draw(family, name, drawn)
        if moved is not None:
            return [Component(share, moved)]
        if isinstance(family, PointMass):
            outcomes = _thresholded(family.args[0], name, drawn)
            if outcomes is not None:
                return [Component(share * chance, outcome) for chance, outcome in outcomes]
    raise InputError(
        f"the response's mean over {name} ~ {to_text(drawn)} has no formula; "
        "in sampling(), give the response as a law in u"
    )


def _with_linear_draw(family: Family, name: Symbol, drawn: Family) -> Family | None:
    """The law of an atom that is linear in the draw, or of a normal law whose mean is linear in a normal draw."""
    centre = family.args[0]
    if not isinstance(family, PointMass | Normal) or not centre.is_polynomial(name) or centre.diff(name).has(name):
        return None
    moved = _stretched(drawn, centre.xreplace({name: sp.S.Zero}), centre.diff(name))
    if isinstance(family, PointMass):
        return moved
    _, deviation = family.args
    if not isinstance(moved, Normal) or deviation.has(name):
        return None
    mean, spread = moved.args
    return Normal(mean, sp.sqrt(spread**2 + deviation**2))


def _stretched(drawn: Family, offset: Expr, slope: Expr) -> Family | None:
    """The law of offset + slope·draw, or None if it is not known.

    `drawn.locations` has the indices of the arguments that a shift moves. A uniform law has two, its ends, which a
    negative slope exchanges. Any other law must have one, its centre, and its scale as its last argument.
    """
    arguments = list(drawn.args)
    for place in drawn.locations:
        arguments[place] = offset + slope * arguments[place]
    sign = known_sign(slope)
    if isinstance(drawn, Uniform):
        if not sign:
            return None
        return Uniform(*arguments) if sign > 0 else Uniform(*reversed(arguments))
    if len(drawn.locations) != 1:
        return None
    arguments[-1] *= sign * slope if sign else absolute(slope)
    return type(drawn)(*arguments)


def _thresholded(value: Expr, name: Symbol, drawn: Family) -> list[Component] | None:
    """The outcomes and their probabilities if the value is piecewise constant in the draw, and otherwise None."""
    if not isinstance(drawn, Normal | Uniform):
        return None
    branches = branches_of(value, name)
    if any(branch.formula.has(name) for branch in branches):
        return None
    outcomes = []
    for lower, upper, outcome in branches:
        below = sp.S.Zero if lower.is_infinite else _chance_below(drawn, lower)
        chance = complement(below) if upper.is_infinite else _chance_below(drawn, upper) - below
        outcomes.append(Component(chance, PointMass(outcome)))
    return outcomes


def _chance_below(drawn: Normal | Uniform, threshold: Expr) -> Expr:
    """The probability that the draw is below a threshold."""
    standard = drawn.standard()
    distance = (threshold - standard.centre) / standard.scale
    if isinstance(drawn, Normal):
        return Phi(distance)
    try:
        return as_probability(distance, s.u)
    except InputError:
        return sp.Max(0, sp.Min(1, distance))
