"""The definition of a threshold between two phases, as the optimum that defines it where one is known.

The solver finds a threshold from its first-order conditions, which are a small `Model`, the boundary. A paper states
the optimum instead. For a standard normal G, these are derived here from the estimator's own setting:

- Separability. With weights of norm 1, let X be a new sample's margin. Then 1/δ* = min E(-X)₊²/(1 - ρ²), over the
  cosine ρ with the signal and the intercept.
- Recovery from exact measurements. δ_r = min over t ≥ 0 of E dist(G, t·∂penalty(W0))², the statistical dimension of
  the penalty's descent cone at the true weights W0.
- Collapse. δ_c is where the cost's least directional derivative at zero weights is 0.

Any other threshold is stated by its equations, with their common factors cancelled.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.slopes import LINE
from derive.closed_forms.rational import factored, shortest
from derive.formulas.declared import REAL
from derive.formulas.operators import Minimum
from derive.formulas.special import T
from derive.limits.phases.candidates import CandidateFit
from derive.limits.phases.symbols import delta_c
from derive.limits.phases.tangent import TRIAL
from derive.limits.potential import potential_of
from derive.model import Model, equation, substitute
from derive.model.cancelling import cancelled
from derive.model.symmetry import holding_at, reduce_by
from derive.problems import symbols as s
from derive.problems.linear import Linear
from derive.problems.notation import split_off
from derive.theorems import notation as k
from derive.theorems.claims import Part, Shown, listed, say
from derive.theorems.problem import AS_RANDOM, Problem
from derive.theorems.spelling import Mean, as_in_papers
from derive.theorems.system import solved_for


@dataclass(frozen=True)
class Threshold:
    """The output `name` of a `boundary`. A phase's condition `compares` a formula with it."""

    problem: Problem
    name: str
    boundary: Model
    compares: Expr = s.delta

    @cached_property
    def _reduced(self) -> Model:
        named = {symbol.name: value for symbol, value in self.problem.values.items()}
        return reduce_by(self.boundary, holding_at(self.boundary, named))

    @property
    def _samples(self) -> Expr:
        """The samples per feature at the threshold, which are 1/κ* if δ is defined as 1/κ."""
        samples = self.problem.setting.in_parameters(s.delta)
        if self.compares.is_Symbol:
            return samples.xreplace({self.compares: Symbol(self.name)})
        return Symbol(self.name)

    def _letter(self, name: str) -> Symbol:
        return k.Letter(name, role=self.name)

    def _has_step(self, name: str) -> bool:
        return any(step.name == name for step in self.boundary.steps)

    def definition(self, is_numbered: bool = False) -> Iterator[Part]:
        """The sentences that define the threshold."""
        unknowns = self._reduced.unknowns
        symbol = Symbol(self.name)
        if not unknowns:
            value = self.problem.given(self._reduced.outputs[self.name])
            stated = as_in_papers(equation(symbol, shortest(value, factored(value))))
            yield self.problem.variables(stated)
            yield say("Put ", stated, ".")
            return
        if optimum := self._separability() or self._recovery() or self._collapse():
            formulas = [as_in_papers(formula) for formula in optimum]
            opening = say("Define ", symbol, " by")
        else:
            letters = {unknown.symbol: self._letter(unknown.name) for unknown in unknowns}
            formulas = self._equations(letters)
            domains = (
                k.within(letters[u.symbol], u.domain) for u in unknowns if sp.Tuple(*formulas).has(letters[u.symbol])
            )
            opening = say("Let ", listed([symbol, *domains]), " solve")
        yield self.problem.variables(sp.Tuple(*formulas))
        yield opening
        if not optimum:
            yield from (Shown(formula, is_numbered, may_run_in=len(formulas) < 3) for formula in formulas)
            return
        first, *abbreviations = formulas
        yield Shown(first, is_numbered)
        if abbreviations:
            yield say("where ", listed(abbreviations), ".")

    def _equations(self, letters: dict[Symbol, Symbol]) -> list[Basic]:
        """The boundary's own equations, in the `letters` of its unknowns."""
        value = self._reduced.outputs[self.name]
        symbol = Symbol(self.name, positive=True)
        equations = list(self._reduced.equations.values())
        if value == TRIAL:
            equations = [substitute(each, {TRIAL: symbol}) for each in equations]
        else:
            equations.insert(0, equation(symbol, value))
        equations = [equation(*map(self.problem.given, each.args)) for each in equations]
        # An unknown that is only a number or another symbol is put in. That may show another to be one.
        for unknown in [*letters] * 2:
            for stated in equations:
                value = None if stated.has(sp.Function) else solved_for(stated.lhs - stated.rhs, unknown).get(unknown)
                if value is not None and value.is_Atom:
                    equations = [substitute(each, {unknown: value}) for each in equations if each != stated]
                    break
        return [substitute(as_in_papers(cancelled(each)), letters) for each in equations]

    def _separability(self) -> list[Basic]:
        if not self._has_step("threshold"):
            return []
        data = self.problem.setting.data
        potential = potential_of(self.problem.setting)
        margin = potential.envelope.args[0]
        if data.variance == s.q:
            along, offset = map(self._letter, ("rho", "eta"))
            norm = sp.S.One
            across = 1 - along**2
        else:  # the part of the weights across the signal has the norm 1
            along, offset = map(self._letter, ("c", "a"))
            norm = 1 + along**2
            across = sp.S.One
        names = {unknown.name for unknown in self._reduced.unknowns}
        overlap = along * sp.sqrt(data.strength) if s.rho.name in names else sp.S.Zero
        unit = {s.m: overlap, s.q: norm, s.bias: offset * potential.noise_level if s.eta.name in names else sp.S.Zero}
        centre, deviation = (self.problem.given(part.xreplace(unit)) for part in split_off(margin, s.G))
        level = self.problem.given(potential.noise_level)
        centre = sp.expand(centre / level).xreplace(AS_RANDOM)
        shortfall = sp.sqrt(factored(sp.expand((deviation / level) ** 2))) * k.G - shortest(
            centre, sp.factor_terms(centre)
        )
        ratio = Mean(k.PositivePart(shortfall) ** 2)
        over = [letter for letter in (offset, along) if ratio.has(letter)]
        if across != 1 and along in over:
            ratio /= across
            over = [k.within(along, sp.Interval.open(-1, 1)), *over[:-1]]
        least = Minimum(ratio, *over) if over else ratio
        return [equation(self.problem.given(data.covariates.rank) / self._samples, least)]

    def _recovery(self) -> list[Basic]:
        setting = self.problem.setting
        is_exact = isinstance(setting.data, Linear) and setting.is_plain and not setting.has_steep_penalty
        if not (
            is_exact and self.name.endswith("_r") and self.problem.eigenvalue is not None and self.problem.is_worded
        ):
            return []
        if any(piece is not sp.oo for piece in setting.convex_loss.function.pieces) or setting.has_bias:
            return []
        tangent = CandidateFit(potential_of(setting), is_truth=True).tangent
        if any(slopes != LINE for _, slopes in tangent.samples):
            return []
        level = sp.Dummy(positive=True)
        terms = []
        for case, slopes in tangent.weights:
            if slopes.is_point:
                distance = 1 + level**2 * slopes.lower**2
            else:
                ends = (end for end in (-slopes.upper, slopes.lower) if not end.is_infinite)
                distance = sp.Add(*(T(2, level * end) for end in ends))
            terms.append(self.problem.given(case.mean(distance)))
        total = sp.Add(*terms)
        moments = total.atoms(T)
        total = sp.Add(
            *(factored(part) * key for key, part in sp.collect(sp.expand(total), moments, evaluate=False).items())
        )
        if not total.has(level):
            return [equation(self._samples, total)]
        letter = self._letter("t")
        least = Minimum(as_in_papers(total).xreplace({level: letter}), k.AtLeast(letter, 0))
        return [equation(self._samples, least)]

    def _collapse(self) -> list[Basic]:
        if not self._has_step("slope"):
            return []
        setting = self.problem.setting
        slope, *shares = self.boundary.step("slope").formulas
        # The boundary was derived for isotropic noise. A covariance changes only the norm of the whitened class mean.
        known = {s.mu: sp.sqrt(setting.data.strength), delta_c: self._samples}
        inner = slope.lhs.body
        body = self.problem.given(inner.body.xreplace(known))
        for quotient in (term for term in body.args if term.has(T)):  # its terms with moments are set apart
            top, bottom = sp.fraction(quotient)
            body += sp.Add(*(part / bottom for part in top.as_independent(T, as_Add=True))) - quotient
        name = self._letter("D")
        letters = {unknown.symbol: self._letter(unknown.name) for unknown in self.boundary.unknowns}
        ranges = {
            u.symbol: u.symbol if u.domain == REAL else k.within(u.symbol, u.domain) for u in self.boundary.unknowns
        }
        least = Minimum(inner.func(name, *map(ranges.get, inner.over)), *map(ranges.get, slope.lhs.over))
        stated = [equation(least, sp.S.Zero), equation(name, as_in_papers(body))]
        stated += [equation(each.lhs, self.problem.given(each.rhs)) for each in shares]
        return [substitute(each, letters) for each in stated]
