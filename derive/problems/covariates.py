"""The joint law of a feature's eigenvalue Λ and its true weight, as a mixture of blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.atoms import put_into_draws
from derive.calculus.channel import LATENT
from derive.calculus.families import Drawn, Listed, PointMass
from derive.calculus.gaussian import expectation
from derive.calculus.laws import HIDDEN, OTHER_HIDDEN, Law, over_hidden
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.spectra import Autoregressive
from derive.calculus.tidy import around_calls
from derive.designs.gaussian import Overlaps
from derive.errors import InputError
from derive.formulas.listed import Entries, Pick
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in
from derive.problems import symbols as s
from derive.problems.notation import Distributed, Share


class Case(NamedTuple):
    """Features whose true weight, before any rescaling, is `shape`. It may hold a normal and the `late` eigenvalues.

    Those are put in only after the algebra, since they may be 0 or are averaged in closed form.
    """

    share: Expr
    shape: Expr
    eigenvalues: Mapping[Symbol, Expr]
    late: Mapping[Symbol, Expr]

    @property
    def is_null(self) -> bool:
        """Whether these features have no variance, in any class."""
        return not self.eigenvalues and set(self.late.values()) == {0}

    @property
    def spectrum(self) -> list[Expr]:
        """The eigenvalue, or one for each class."""
        return [*self.eigenvalues.values(), *self.late.values()]

    def mean(self, formula: Expr) -> Expr:
        """The case's part of the mean of a formula in the eigenvalue, the `shape` and the normal `LATENT`."""
        body = put_in(formula, {s.shape: self.shape, **self.eigenvalues})
        return self.average(expectation(body, [LATENT]))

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
        """Features with no variance are cases of their own."""
        for chosen in product(*(law.with_zero_apart().cases(normal) for law in self.covariances)):
            shares, values = zip(*chosen, strict=True)
            named = dict(zip(self.names, values, strict=True))
            late = {name: value for name, value in named.items() if value == 0 or value.has(Drawn)}
            early = {name: value for name, value in named.items() if name not in late}
            signal = self.signal.at(early)
            if set(values) == {0} and not self.signal.at(late).as_expression().has(sp.nan, sp.zoo):
                signal = self.signal.at(late)
            for share, shape in signal.cases(normal, HIDDEN if self.is_paired else OTHER_HIDDEN):
                yield from _with_null_rows_apart(Case(self.share * sp.Mul(*shares) * share, shape, early, late))


def _with_null_rows_apart(case: Case) -> list[Case]:
    """A list of eigenvalues, as its zeros and its other entries."""
    lists = [value for value in case.spectrum if value != 0]
    if not lists or not all(isinstance(value, Pick) for value in lists):
        return [case]
    is_zero = [not any(row) for row in zip(*(value.args[1].numbers for value in lists), strict=True)]
    if not any(is_zero):
        return [case]
    null = _on_rows(case, is_zero)
    null = null._replace(eigenvalues={}, late=dict.fromkeys((*case.eigenvalues, *case.late), sp.S.Zero))
    return [null] if all(is_zero) else [null, _on_rows(case, [not row for row in is_zero])]


def _on_rows(case: Case, is_kept: list[bool]) -> Case:
    """The case with only some rows of the eigenvalues' list, and of the lists that are read beside it."""
    families = (drawn.family for drawn in case.shape.atoms(Drawn))
    shorter = {}
    for pick in sp.Tuple(case.share, case.shape, *case.spectrum, *families).atoms(Pick):
        hidden, entries = pick.args
        if hidden == HIDDEN:
            kept = list(compress(entries.numbers, is_kept))
            shorter[pick] = kept[0] if len(set(kept)) == 1 else Pick(hidden, Entries(kept, entries.label))
    share = case.share.xreplace(shorter) * sp.Rational(sum(is_kept), len(is_kept))
    eigenvalues = {name: value.xreplace(shorter) for name, value in case.eigenvalues.items()}
    return Case(share, put_into_draws(case.shape, shorter), eigenvalues, case.late)


def _length(law: Law) -> int | None:
    """Of a plain list."""
    is_list = [(type(family), len(family.args)) for family in law.families] == [(Listed, 1)]
    return len(law.families[0].args[0].numbers) if is_list else None


@dataclass(frozen=True)
class Covariates:
    blocks: tuple[Block, ...]

    @property
    def overlaps(self) -> tuple[Overlaps, ...]:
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

    @cached_property
    def seen(self) -> list[Case]:
        """The cases of the features that vary, in the normal `LATENT`."""
        return [case for case in self.cases(LATENT) if not case.is_null]

    @cached_property
    def null(self) -> list[Case]:
        """The cases of the features that have no variance."""
        return [case for case in self.cases(LATENT) if case.is_null]

    @cached_property
    def rank(self) -> Expr | None:
        """The share of the features that vary; None if that depends on the parameters or on the class."""
        for value in (value for case in self.seen for value in case.spectrum):
            positive = {drawn: sp.Dummy(positive=True) for drawn in value.atoms(Drawn) if drawn.family.has_density}
            if known_sign(value.xreplace(positive)) != 1:
                return None
        return 1 - sp.Add(*(case.mean(sp.S.One) for case in self.null))

    @property
    def is_well_conditioned(self) -> bool:
        """Whether the eigenvalues of the features that vary stay away from 0."""
        values = (value for case in self.seen for value in case.spectrum)
        least = (value.xreplace({drawn: drawn.family.least for drawn in value.atoms(Drawn)}) for value in values)
        return all(known_sign(value) == 1 for value in least)

    @property
    def has_full_rank(self) -> bool:
        return not self.null and self.is_well_conditioned

    @property
    def only_eigenvalue(self) -> Expr | None:
        families = {family for block in self.blocks for law in block.covariances for family in law.families}
        return family.args[0] if len(families) == 1 and isinstance(family := families.pop(), PointMass) else None

    def cases(self, normal: Symbol) -> list[Case]:
        return [case for block in self.blocks for case in block.cases(normal)]

    def mean(self, formula: Expr) -> Expr:
        """Of a formula in the eigenvalue and in `shape`, the true weight before any rescaling."""
        return sp.Add(*(case.mean(formula) for case in self.cases(LATENT)))

    def mean_over_seen(self, formula: Expr) -> Expr:
        """As `mean`, with the formula taken as 0 on the features that have no variance."""
        return sp.Add(*(case.mean(formula) for case in self.seen))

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
