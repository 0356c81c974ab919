"""The joint law of a feature's eigenvalue Λ and its true weight, and means over that law.

Λ is an eigenvalue of the features' covariance, which for a diagonal covariance is one feature's variance. The true
weight is that feature's coefficient in the model that generates the data. In an estimator's high-dimensional limit,
every mean over the weights is a mean over this law, so `Covariates` is how a data model describes its features. The
user gives it as one or more `Block`s. Each has a proportion (`share`) of the features, a law for their eigenvalues, and
a law for their true weights (the signal). Data of two classes may have an eigenvalue for each class.

Those laws are finite mixtures. Choosing one component of each gives a `Case`, and

    E f(Λ, true weight) = Σ over the cases of   the case's proportion · the mean of f within the case.

For example, the covariance 0.8*point(1) + 0.2*point(0) and the signal 0.9*point(0) + 0.1*normal(0, 1) give four cases.
One has the proportion 0.08, the eigenvalue 1 and a standard normal true weight, which is the symbol `LATENT`.

A component that is neither a point mass nor a normal is written as a function of a further standard normal, so that
every mean is a Gaussian integral. Its value is a `Pick` for a list of numbers, and a `Drawn` for other families. That
normal is `HIDDEN` for the eigenvalues, and `OTHER_HIDDEN` for a signal that is independent of them. Features whose
eigenvalue is 0 are called *null*, and the rest are called *seen*.
"""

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
from derive.designs.gaussian import Overlaps
from derive.errors import InputError
from derive.formulas.listed import Entries, Pick
from derive.formulas.printing import to_text
from derive.formulas.ratios import factor
from derive.formulas.trees import put_in
from derive.problems import symbols as s
from derive.problems.notation import Distributed, Share


class Case(NamedTuple):
    """The features that come from one component of the joint law.

    Attributes:
        share: Their proportion of all the features.
        shape: Their true weight before any rescaling. It may depend on a normal and on the symbols of the `late`
            eigenvalues.
        eigenvalues: The eigenvalues that can be put into a formula at once, by their symbols.
        late: The eigenvalues that are put in only after the algebra, since they are 0 or are averaged in closed form.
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
        """The case's proportion times its mean of a formula in the eigenvalue, the `shape` and the normal `LATENT`."""
        body = put_in(formula, {s.shape: self.shape, **self.eigenvalues})
        return self.average(expectation(body, [LATENT]))

    def average(self, given: Expr) -> Expr:
        """The case's proportion times the mean of a formula that has already been averaged over `LATENT`."""
        inner = over_hidden(self.share * given, [OTHER_HIDDEN])
        if self.late and not any(call.has(*self.late) for call in inner.atoms(sp.Function)):
            inner = factor(inner)
        return over_hidden(inner.xreplace(self.late), [HIDDEN])


@dataclass(frozen=True)
class Block:
    """Some of the features, with the laws of their eigenvalues and of their true weights.

    Attributes:
        share: Their proportion of all the features.
        covariances: The law of the eigenvalues, or one law for each class. Two lists are paired entry by entry.
        signal: The law of the true weights, which may depend on the eigenvalue.
        is_paired: Whether the signal is a list whose entry j belongs to entry j of the eigenvalues' list.
        is_rotated: Whether the coordinates are not the features but the eigenvectors of their covariance.
    """

    share: Expr
    covariances: tuple[Law, ...]
    signal: Law
    is_paired: bool = False
    is_rotated: bool = False

    def __post_init__(self) -> None:
        varying = [law for law in self.covariances if [type(family) for family in law.families] != [PointMass]]
        if len(varying) > 1 and not _are_lists_of_one_length(varying):
            raise InputError("the classes' eigenvalues must be matched up; give two lists of one length, or use blocks")
        if self.is_paired and not _are_lists_of_one_length([self.signal, *varying]):
            raise InputError("a paired block has lists of one length for its covariance and its signal; give those")
        if self.signal.as_expression().has(s.Lambda):
            if len(self.covariances) > 1:
                raise InputError("with a covariance for each class the signal cannot use Lambda; use blocks")
        elif any(law.as_expression().has(Autoregressive) for law in self.covariances) and self.signal.mean != 0:
            raise InputError("true weights with a common mean lie along one eigenvector of ar1; give the signal mean 0")

    @property
    def is_diagonal(self) -> bool:
        """Whether the covariance is diagonal in the features themselves, as a penalty other than a ridge needs."""
        if self.is_rotated:
            return False
        return all(family.is_diagonal for law in self.covariances for family in law.families)

    @property
    def names(self) -> list[Symbol]:
        """The symbol of each covariance's eigenvalue."""
        overlaps = s.SHARED if len(self.covariances) == 1 else s.BY_CLASS
        return [each.Lambda for each in overlaps]

    def cases(self, normal: Symbol) -> Iterator[Case]:
        """The block's cases, with `normal` as the symbol in a normal component. Null features get their own cases."""
        for chosen in product(*(law.with_zero_apart().cases(normal) for law in self.covariances)):
            shares, values = zip(*chosen, strict=True)
            named = dict(zip(self.names, values, strict=True))
            late = {name: value for name, value in named.items() if value == 0 or value.has(Drawn)}
            early = {name: value for name, value in named.items() if name not in late}
            signal = self.signal.at(early)
            # Null features get the signal's law at Λ = 0, if it has one there.
            if set(values) == {0} and not self.signal.at(late).as_expression().has(sp.nan, sp.zoo):
                signal = self.signal.at(late)
            hidden = HIDDEN if self.is_paired else OTHER_HIDDEN
            for share, shape in signal.cases(normal, hidden):
                yield from _with_null_rows_apart(Case(self.share * sp.Mul(*shares) * share, shape, early, late))


def _with_null_rows_apart(case: Case) -> list[Case]:
    """The case, split in two if its eigenvalues are a list of which some entries are 0."""
    lists = [value for value in case.spectrum if value != 0]
    if not lists or not all(isinstance(value, Pick) for value in lists):
        return [case]
    columns = [entries.numbers for _, entries in (pick.args for pick in lists)]
    is_zero = [not any(row) for row in zip(*columns, strict=True)]
    if not any(is_zero):
        return [case]
    null = _on_rows(case, is_zero)
    null = null._replace(eigenvalues={}, late=dict.fromkeys((*case.eigenvalues, *case.late), sp.S.Zero))
    if all(is_zero):
        return [null]
    return [null, _on_rows(case, [not row for row in is_zero])]


def _on_rows(case: Case, is_kept: list[bool]) -> Case:
    """The case with only some rows of the eigenvalues' list, and of the lists that are paired with it."""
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
    """The number of entries of a law that is one plain list; None for any other law."""
    if len(law.families) != 1:
        return None
    (family,) = law.families
    if type(family) is not Listed or len(family.args) != 1:
        return None
    return len(family.args[0].numbers)


def _are_lists_of_one_length(laws: list[Law]) -> bool:
    lengths = set(map(_length, laws))
    return len(lengths) == 1 and None not in lengths


@dataclass(frozen=True)
class Covariates:
    """The law of all the features, as a mixture of `blocks` whose proportions add up to 1."""

    blocks: tuple[Block, ...]

    @property
    def overlaps(self) -> tuple[Overlaps, ...]:
        """The symbols of the fixed-point equations: one set, or one for each class if their covariances differ."""
        return s.SHARED if len(self.blocks[0].covariances) == 1 else s.BY_CLASS

    @property
    def is_diagonal(self) -> bool:
        return all(block.is_diagonal for block in self.blocks)

    @property
    def has_heavy_tails(self) -> bool:
        """Whether the true weights lack some moments."""
        return any(family.tail_index is not sp.oo for block in self.blocks for family in block.signal.families)

    @property
    def has_independent_signal(self) -> bool:
        """Whether a true weight has one law whatever its eigenvalue."""
        signals = {block.signal.as_expression() for block in self.blocks}
        if len(signals) != 1 or any(block.is_paired for block in self.blocks):
            return False
        return not signals.pop().has(s.Lambda)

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
        """The proportion of the features that vary; None if that depends on the parameters or on the class."""
        for value in self._seen_eigenvalues():
            # A law with a density puts no mass on 0, even if it reaches it.
            positive = {drawn: sp.Dummy(positive=True) for drawn in value.atoms(Drawn) if drawn.family.has_density}
            if known_sign(value.xreplace(positive)) != 1:
                return None
        return 1 - sp.Add(*(case.mean(sp.S.One) for case in self.null))

    @property
    def is_well_conditioned(self) -> bool:
        """Whether the eigenvalues of the features that vary stay away from 0."""
        for value in self._seen_eigenvalues():
            least = value.xreplace({drawn: drawn.family.least for drawn in value.atoms(Drawn)})
            if known_sign(least) != 1:
                return False
        return True

    def _seen_eigenvalues(self) -> Iterator[Expr]:
        for case in self.seen:
            yield from case.spectrum

    @property
    def has_full_rank(self) -> bool:
        """Whether every eigenvalue stays away from 0."""
        return not self.null and self.is_well_conditioned

    @property
    def only_eigenvalue(self) -> Expr | None:
        """The eigenvalue of a covariance that is a multiple of the identity, in all classes; otherwise None."""
        families = set()
        for block in self.blocks:
            for law in block.covariances:
                families.update(law.families)
        if len(families) != 1:
            return None
        (family,) = families
        return family.args[0] if isinstance(family, PointMass) else None

    def cases(self, normal: Symbol) -> list[Case]:
        return [case for block in self.blocks for case in block.cases(normal)]

    def mean(self, formula: Expr) -> Expr:
        """The mean over the features of a formula in the eigenvalue and `shape`, the true weight before rescaling."""
        return sp.Add(*(case.mean(formula) for case in self.cases(LATENT)))

    def mean_over_seen(self, formula: Expr) -> Expr:
        """As `mean`, with the formula taken as 0 on the features that have no variance."""
        return sp.Add(*(case.mean(formula) for case in self.seen))

    def laws(self, shape: Expr) -> Iterator[Basic]:
        """The laws as statements to print, with `shape` for the true weight."""
        for block in self.blocks:
            for name, law in zip((shape, *block.names), (block.signal, *block.covariances), strict=True):
                stated = Distributed(name, law.as_expression())
                yield Share(block.share, stated) if len(self.blocks) > 1 else stated


def of_eigenvalues(law: Law) -> Law:
    """The law, if it can be that of eigenvalues. Raises `InputError` otherwise."""
    if not all(family.least.is_finite and is_nonnegative(family.least) for family in law.families):
        raise InputError("eigenvalues must be positive; use point(...), a list, uniform, ar1 or marchenko_pastur")
    return law


def of_true_weights(law: Law) -> Law:
    """The law, if it can be that of true weights. Raises `InputError` otherwise."""
    for family in law.families:
        if not family.is_diagonal:
            raise InputError(f"{to_text(family)} is a law of eigenvalues; use it for the covariance")
        if family.tail_index is not sp.oo and known_sign(family.tail_index - 2) != 1:
            raise InputError(
                f"the true weights need a finite variance, which {to_text(family)} lacks; lighten its tails"
            )
    return law
