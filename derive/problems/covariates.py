"""The joint law of a feature's eigenvalue Λ and its true weight, as a mixture of blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Drawn, Listed, PointMass
from derive.calculus.gaussian import expectation
from derive.calculus.laws import HIDDEN, OTHER_HIDDEN, Law, over_hidden
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.spectra import Autoregressive
from derive.calculus.tidy import around_calls
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in
from derive.problems import symbols as s
from derive.problems.notation import Distributed, Share

_normal = sp.Dummy("normal", real=True)


class Case(NamedTuple):
    """Features whose true weight, before any rescaling, is `shape`. It may hold a normal and the `late` eigenvalues.

    Those are put in only after the algebra, since they may be 0 or are averaged in closed form.
    """

    share: Expr
    shape: Expr
    eigenvalues: Mapping[Symbol, Expr]
    late: Mapping[Symbol, Expr]

    def average(self, given: Expr) -> Expr:
        inner = over_hidden(self.share * given, [OTHER_HIDDEN])
        if self.late and not any(call.has(*self.late) for call in inner.atoms(sp.Function)):
            inner = around_calls(sp.factor, inner)
        return over_hidden(inner.xreplace(self.late), [HIDDEN])


@dataclass(frozen=True)
class Block:
    """There is one covariance, or one for each class. The signal's law may hold the eigenvalue.

    Lists of eigenvalues are read side by side, and if `is_paired` so is a list of true weights. If `is_rotated`, the
    coordinates are not the features but the eigenvectors of their covariance.
    """

    share: Expr
    covariances: tuple[Law, ...]
    signal: Law
    is_paired: bool = False
    is_rotated: bool = False

    def __post_init__(self) -> None:
        varying = [law for law in self.covariances if [type(family) for family in law.families] != [PointMass]]
        if len(varying) > 1 and (_length(varying[0]) is None or _length(varying[0]) != _length(varying[1])):
            raise InputError("the classes' eigenvalues must be matched up; give two lists of one length, or use blocks")
        if self.is_paired and (_length(self.signal) is None or set(map(_length, varying)) - {_length(self.signal)}):
            raise InputError("a paired block has lists of one length for its covariance and its signal; give those")
        if self.signal.as_expression().has(s.Lambda):
            if len(self.covariances) > 1:
                raise InputError("with a covariance for each class the signal cannot use Lambda; use blocks")
        elif any(law.as_expression().has(Autoregressive) for law in self.covariances) and self.signal.mean != 0:
            raise InputError("true weights with a common mean lie along one eigenvector of ar1; give the signal mean 0")

    @property
    def is_diagonal(self) -> bool:
        return not self.is_rotated and all(family.is_diagonal for law in self.covariances for family in law.families)

    @property
    def names(self) -> list[Symbol]:
        return [each.Lambda for each in (s.SHARED if len(self.covariances) == 1 else s.BY_CLASS)]

    def cases(self, normal: Symbol) -> Iterator[Case]:
        for chosen in product(*(law.cases(normal) for law in self.covariances)):
            shares, values = zip(*chosen, strict=True)
            named = dict(zip(self.names, values, strict=True))
            late = {name: value for name, value in named.items() if value == 0 or value.has(Drawn)}
            early = {name: value for name, value in named.items() if name not in late}
            for share, shape in self.signal.at(early).cases(normal, HIDDEN if self.is_paired else OTHER_HIDDEN):
                yield Case(self.share * sp.Mul(*shares) * share, shape, early, late)


def _length(law: Law) -> int | None:
    """Of a plain list."""
    is_list = [(type(family), len(family.args)) for family in law.families] == [(Listed, 1)]
    return len(law.families[0].args[0].numbers) if is_list else None


@dataclass(frozen=True)
class Covariates:
    blocks: tuple[Block, ...]

    @property
    def overlaps(self) -> tuple[s.Overlaps, ...]:
        return s.SHARED if len(self.blocks[0].covariances) == 1 else s.BY_CLASS

    @property
    def is_diagonal(self) -> bool:
        return all(block.is_diagonal for block in self.blocks)

    @property
    def has_heavy_tails(self) -> bool:
        return any(family.tail_index is not sp.oo for block in self.blocks for family in block.signal.families)

    @property
    def has_independent_signal(self) -> bool:
        """Whether a true weight has one law whatever its eigenvalue."""
        signals = {block.signal.as_expression() for block in self.blocks}
        return len(signals) == 1 and not signals.pop().has(s.Lambda) and not any(b.is_paired for b in self.blocks)

    @property
    def _least(self) -> list[Expr]:
        return [family.least for block in self.blocks for law in block.covariances for family in law.families]

    @property
    def has_full_rank(self) -> bool:
        return all(known_sign(least) == 1 for least in self._least)

    @property
    def only_eigenvalue(self) -> Expr | None:
        families = {family for block in self.blocks for law in block.covariances for family in law.families}
        return family.args[0] if len(families) == 1 and isinstance(family := families.pop(), PointMass) else None

    def cases(self, normal: Symbol) -> list[Case]:
        return [case for block in self.blocks for case in block.cases(normal)]

    def mean(self, formula: Expr) -> Expr:
        """Of a formula in the eigenvalue and in `shape`, the true weight before any rescaling."""
        drawn = ((case, put_in(formula, {s.shape: case.shape, **case.eigenvalues})) for case in self.cases(_normal))
        return sp.Add(*(case.average(expectation(body, [_normal])) for case, body in drawn))

    def laws(self, shape: Expr) -> Iterator[Basic]:
        for block in self.blocks:
            laws = zip((shape, *block.names), (block.signal, *block.covariances), strict=True)
            stated = (Distributed(name, law.as_expression()) for name, law in laws)
            yield from (Share(block.share, law) if len(self.blocks) > 1 else law for law in stated)


def of_eigenvalues(law: Law) -> Law:
    if not all(family.least.is_finite and is_nonnegative(family.least) for family in law.families):
        raise InputError("eigenvalues must be positive; use point(...), a list, uniform, ar1 or marchenko_pastur")
    return law


def of_true_weights(law: Law) -> Law:
    for family in law.families:
        if not family.is_diagonal:
            raise InputError(f"{to_text(family)} is a law of eigenvalues; use it for the covariance")
        if family.tail_index is not sp.oo and known_sign(family.tail_index - 2) != 1:
            raise InputError(
                f"the true weights need a finite variance, which {to_text(family)} lacks; lighten its tails"
            )
    return law
