"""Reads the model file of a linear classifier for K Gaussian classes, whose `[data]` has `kind = "classes"`.

A sample of class k is x = μ_k + σ·Λ^½·z, with the covariance Λ and a standard normal z in p dimensions, and there are δ
samples per feature. The classifier has the K scores Wᵀx/√p + b, and minimises the sum of the square or softmax losses
plus the ridge penalty λ‖W‖²/2. This module checks each entry of the file, and builds the problem (`Classes`) whose
limiting error `derive.classes` derives. The classes' means are orthogonal, or the corners of a simplex, or given by
their Gram matrix. The classes are "alike" if they have equal probabilities (`shares`) and no Gram matrix, so that
permuting them changes nothing.

The derived formulas need not hold at an endpoint of a parameter's domain, such as a = 0 for a in [0, 1). For such a
value the file is read again, with the parameter in `fixed`, which replaces it by its value everywhere. The limit
`lambda=0+` of a vanishing penalty is derived in the same way, after a check that the outputs are continuous there. The
model keeps the means to do so in its fields `ends` and `source`.

An `EntryReader` parses the file's formulas. It has the parameters that the file declares (`own`), the formulas by which
it defines built-in ones (`values`), and the `conditions` under which its formulas are defined.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.families import Listed, PointMass, require_positive
from derive.calculus.laws import UNIT, Law
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.spectra import Autoregressive, MarchenkoPastur, Uniform
from derive.classes import symbols as k
from derive.classes.losses import MulticlassLoss
from derive.classes.models import classes_as_model
from derive.classes.problem import MOST_CLASSES, MOST_UNEQUAL, Classes
from derive.errors import InputError, unknown_name
from derive.formulas.printing import to_text
from derive.limits.continuity import may_jump
from derive.model import Model, Variable
from derive.modelfiles.class_outputs import OFFERED, read_outputs
from derive.modelfiles.data import read_covariances
from derive.modelfiles.document import Section
from derive.modelfiles.ends import FromAbove, closed_ends
from derive.modelfiles.entries import EntryReader, built_in
from derive.modelfiles.undeclared import undeclared
from derive.problems import symbols as s
from derive.problems.mixture import Mixture
from derive.terms.term import symbol
from derive.terms.tokens import spell_name

_MEANS = ("orthogonal", "simplex")
_SPECTRA = (PointMass, Listed, Uniform, Autoregressive, MarchenkoPastur)
_LONGEST_LIST = 100


def class_parameters(document: Section) -> list[Variable]:
    """The parameters that the data bring. A Gram matrix has the means' norms in it, so there is then no mu."""
    wanted = (s.delta, s.sigma) if "gram" in document.section("data") else (s.delta, s.mu, s.sigma)
    return [parameter for parameter in Mixture.parameters if parameter.symbol in wanted]


def names_in_classes(document: Section) -> list[str]:
    """The names that have a built-in meaning, and so do not become parameters of an `Estimator` that declares none.

    A name such as `loss` or `error0` is built in only if nothing but the outputs uses it.
    """
    known = [*built_in(class_parameters(document), [k.ERROR.name]), *MulticlassLoss, *_MEANS]
    tables = {name: document.section(name).entries for name in ("estimator", "data", "definitions")}
    used_elsewhere = undeclared({**tables, "outputs": {}}, known)
    return [*known, *(name for name in OFFERED if name not in used_elsewhere)]


def classes_model(document: Section, fixed: Mapping[str, Expr], vanishing: str = "") -> Model:
    """Derive the file's model, with each parameter in `fixed` replaced by its value.

    If the parameter named `vanishing` is fixed at 0, the model is the limit as that parameter falls to 0.
    """
    is_limit = fixed.get(vanishing) == 0
    others = {name: value for name, value in fixed.items() if name != vanishing}
    on_the_way = _ridge_before_limit(document, others, vanishing) if is_limit else None
    reader = _reader(document, fixed)
    problem = _read_problem(document, reader, on_the_way)
    model = classes_as_model(problem)
    model = replace(model, typed=replace(model.typed, conditions=tuple(dict.fromkeys(reader.conditions))))
    if is_limit:
        return _closed_at_zero(model, vanishing)
    continuous = [parameter for parameter in reader.own if not parameter.integer]
    return replace(
        model,
        ends=closed_ends(classes_model, document, fixed, continuous, reader.means.sources),
        source=ClassesSource(classes_model, document, fixed),
    )


@dataclass(frozen=True, eq=False)
class ClassesSource(FromAbove):
    """Keeps a file with K classes beside its model, so that a limit such as `lambda=0+` can be derived later."""

    def from_above(self, model: Model, name: str) -> Model:
        """The model in which the parameter's value 0 stands for the limit from above."""
        (parameter,) = (each for each in model.parameters if each.name == name)
        if parameter.domain.start != 0 or name not in map(spell_name, self.document.section("parameters")):
            raise InputError(f"{name}=0+ is derived for a parameter of the penalty whose domain starts at 0; use one")
        ends = self._ends_with_zero(name, partial(self.build, vanishing=name))
        return replace(
            _closed_at_zero(model, name),
            ends=ends,
            note=f"{name} = 0 stands for the limit from above",
            vanishing=name,
        )


def _closed_at_zero(model: Model, name: str) -> Model:
    """The model with 0 in the domain of a parameter."""

    def closed(parameter: Variable) -> Variable:
        return replace(parameter, domain=parameter.domain | sp.FiniteSet(0)) if parameter.name == name else parameter

    return replace(model, parameters=tuple(map(closed, model.parameters)))


def _ridge_before_limit(document: Section, others: Mapping[str, Expr], name: str) -> Expr:
    """The ridge penalty's strength while the parameter `name` is still positive.

    Raises `InputError` if the outputs at the value 0 may differ from their limits as the parameter falls to 0.
    """
    reader = _reader(document, others)
    problem = _read_problem(document, reader)
    data = [problem.delta, problem.sigma, problem.square, problem.covariance.as_expression(), *problem.shares]
    data += [entry for row in problem.gram for entry in row]
    if sp.Tuple(*data).has(reader.names.expressions[symbol(name)]):
        raise InputError("the limit is not derived: with many classes only a parameter of the penalty may vanish")
    if any(may_jump(condition, symbol(name)) for condition in reader.conditions):
        raise InputError(f"the limit is not derived: the model may jump at {name} = 0")
    steady = {symbol(parameter.name) for parameter in problem.parameters if parameter.name != name}
    for output, own in problem.own_outputs.items():
        if any(may_jump(own.term, moving) for moving in own.term.symbols - steady):
            raise InputError(f"{output} may jump, so its limit does not follow from those of its parts; remove it")
    return problem.ridge


def _reader(document: Section, fixed: Mapping[str, Expr]) -> EntryReader:
    """The reader of the file's formulas, once its tables are seen to have only the keys that K classes allow."""
    document.section("estimator").allow(("loss", "penalty", "intercept"))
    document.section("data").allow(("kind", "classes", "means", "gram", "shares", "covariance"))
    if list(document.section("start")):
        raise InputError("[start] has no place with kind = classes; remove it")
    return EntryReader(document, fixed, class_parameters(document), [k.ERROR.name], OFFERED)


def _read_problem(document: Section, reader: EntryReader, ridge_on_the_way: Expr | None = None) -> Classes:
    """The problem that the file poses.

    `ridge_on_the_way` is given only in a limit, as the penalty's strength before it vanishes. Only then may the penalty
    be 0.
    """
    estimator = document.section("estimator")
    data = document.section("data")
    loss = MulticlassLoss(_choice(estimator, "loss", list(MulticlassLoss)))
    ridge = _ridge(estimator, reader, may_vanish=ridge_on_the_way is not None)
    if ridge == 0 and loss is not MulticlassLoss.SQUARE:
        raise InputError("the limit of a vanishing penalty is derived only for the square loss; use a small penalty")

    shares = _shares(data, reader)
    gram = _gram(data, reader)
    count = _count(data, reader, shares, gram)
    if bool(gram) == ("means" in data):
        raise InputError('data needs means = "orthogonal" or "simplex", or else a gram matrix; give one of the two')
    # A mean's squared norm. Two corners of a simplex have the dot product -square/(K - 1).
    square = reader.values.get(s.mu, s.mu) ** 2
    is_simplex = not gram and _choice(data, "means", _MEANS) == "simplex"

    # The `fixed` values may make the shares equal, but the model must keep the outputs of the file.
    are_alike = not gram and len(set(_shares(data, _reader(document, {})))) <= 1
    most = MOST_UNEQUAL[loss]
    if not are_alike and count > most:
        raise InputError(f"with a gram matrix or unequal shares, the {loss} loss takes up to {most} classes; use fewer")

    return Classes(
        parameters=tuple(p for p in (*class_parameters(document), *reader.own) if p.symbol in reader.parameters),
        loss=loss,
        count=count,
        shares=shares,
        gram=gram,
        square=square,
        product=-square / (count - 1) if is_simplex else sp.S.Zero,
        are_alike=are_alike,
        covariance=_covariance(data, reader),
        delta=reader.values.get(s.delta, s.delta),
        sigma=reader.values.get(s.sigma, s.sigma),
        ridge=ridge,
        ridge_on_the_way=ridge if ridge_on_the_way is None else ridge_on_the_way,
        intercept=estimator.flag("intercept"),
        standard=_standard_outputs(reader, 0 if are_alike else int(count)),
        own_outputs=read_outputs(document.section("outputs"), reader, count, are_alike),
    )


def _standard_outputs(reader: EntryReader, distinct_classes: int) -> tuple[Symbol, ...]:
    by_class = [error for error in map(k.class_error, range(distinct_classes)) if error in reader.later]
    return (k.ERROR, *by_class, s.m, s.q)


def _ridge(estimator: Section, reader: EntryReader, may_vanish: bool) -> Expr:
    """The strength λ of the penalty, which must be λ·w²/2."""
    with estimator.at("penalty") as given:
        penalty = reader.read(given, s.w)
        ridge = sp.cancel(2 * penalty / s.w**2)
        is_allowed = known_sign(ridge) == 1 or (may_vanish and ridge == 0)
        if ridge.has(s.w) or not is_allowed:
            raise InputError(f"with many classes it is a positive multiple of w^2, which {to_text(penalty)} is not")
    return ridge


def _covariance(data: Section, reader: EntryReader) -> Law:
    """The law of the eigenvalues of the covariance, which all the classes share."""
    if "covariance" not in data:
        return UNIT
    with data.at("covariance") as given:
        if isinstance(given, Mapping):
            raise InputError("many classes share one covariance; give one law of eigenvalues")
    (law,) = read_covariances(data, reader.read)
    with data.at("covariance"):
        if not all(isinstance(family, _SPECTRA) for family in law.families):
            raise InputError("with many classes it is made of point(...), lists, uniform, ar1 and marchenko_pastur")
        if set(law.families) == {PointMass(0)}:
            raise InputError("every eigenvalue is 0; give some features a variance")
    return law


def _choice(section: Section, key: str, known: Any) -> str:
    """An entry that must be one of the `known` words."""
    with section.at(key) as given:
        word = spell_name(str(given)).lower()
        if word not in known:
            raise unknown_name(f"{key} for classes", given, map(str, known))
    return word


def _listed(given: Any) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(given, list | tuple) or not 2 <= len(given) <= _LONGEST_LIST:
        raise InputError("give a list with an entry for each class, such as [0.5, 0.3, 0.2], without quotes round it")
    return list(given)


def _shares(data: Section, reader: EntryReader) -> tuple[Expr, ...]:
    """Each class's share of the samples, or nothing if the file gives none and so they are equal."""
    if "shares" not in data:
        return ()
    with data.at("shares") as given:
        shares = tuple(map(reader.read, _listed(given)))
        for share in shares:
            require_positive("share", share)
        if known_sign(sp.Add(*shares) - 1) != 0:
            raise InputError(f'they sum to {to_text(sp.Add(*shares))}; make them sum to 1, with "1/3" for a third')
    return shares


def _gram(data: Section, reader: EntryReader) -> tuple[tuple[Expr, ...], ...]:
    """The rows of the class means' Gram matrix, or nothing if the file gives none.

    A matrix of numbers is checked here to be semidefinite. One with parameters is checked when they get their values.
    """
    if "gram" not in data:
        return ()
    with data.at("gram") as given:
        rows = tuple(tuple(map(reader.read, _listed(row))) for row in _listed(given))
        pairs = combinations(range(len(rows)), 2)
        is_square = all(len(row) == len(rows) for row in rows)
        if not is_square or any(known_sign(rows[a][b] - rows[b][a]) != 0 for a, b in pairs):
            raise InputError("it holds the dot products of the means; make it square and symmetric")
        matrix = sp.Matrix(rows)
        if not matrix.free_symbols and len(rows) <= max(MOST_UNEQUAL.values()):
            # A symmetric matrix M is semidefinite exactly if det(x·I + M) has no negative coefficient.
            coefficients = (-matrix).charpoly().all_coeffs()
            if any(known_sign(coefficient) == -1 for coefficient in coefficients):
                raise InputError("no vectors have these dot products; make it positive semidefinite")
    return rows


def _count(data: Section, reader: EntryReader, *lists: tuple[Any, ...]) -> Expr:
    """The number of classes, on which the entry `classes` and the lengths of the `lists` must agree."""
    counts = {sp.Integer(len(each)) for each in lists if each}
    if "classes" in data or not counts:
        with data.at("classes") as given:
            count = reader.read(given)
            counts.add(count)
            is_whole = count.is_Integer or any(p.symbol == count and p.integer for p in reader.own)
            if not is_whole or not is_nonnegative(count - 2):
                raise InputError('it is a whole number from 2 on, or a parameter with integer = true in "[2, inf)"')
            if count.is_Integer and count > MOST_CLASSES:
                raise InputError(f"there may be {MOST_CLASSES:,}; use fewer")
    if len(counts) > 1:
        raise InputError("data.classes, data.shares and data.gram count the classes differently; make them agree")
    return counts.pop()
