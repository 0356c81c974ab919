"""An estimator's file whose data have `kind = "classes"`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.families import require_positive
from derive.calculus.signs import is_nonnegative, known_sign
from derive.classes.models import classes_as_model
from derive.classes.problem import MOST_CLASSES, MOST_UNEQUAL, Classes, ClassLoss
from derive.errors import InputError, unknown_name
from derive.formulas.printing import to_text
from derive.model import Model, Variable
from derive.modelfiles.document import Section
from derive.modelfiles.ends import closed_ends
from derive.modelfiles.entries import EntryReader, built_in
from derive.problems import symbols as s
from derive.problems.mixture import Mixture
from derive.terms.tokens import spell_name

_MEANS = ("orthogonal", "simplex")


def has_classes(document: Section) -> bool:
    return spell_name(str(document.section("data").entries.get("kind"))).lower() == "classes"


def class_parameters(document: Section) -> list[Variable]:
    """A Gram matrix has the means' norms in it."""
    wanted = (s.delta, s.sigma) if "gram" in document.section("data") else (s.delta, s.mu, s.sigma)
    return [parameter for parameter in Mixture.parameters if parameter.symbol in wanted]


def names_in_classes(document: Section) -> list[str]:
    return [*built_in(class_parameters(document), ["error"]), *ClassLoss, *_MEANS]


def classes_model(document: Section, fixed: Mapping[str, Expr]) -> Model:
    estimator, data = document.section("estimator"), document.section("data")
    estimator.allow(("loss", "penalty", "intercept"))
    data.allow(("kind", "classes", "means", "gram", "shares"))
    for table in (name for name in ("outputs", "start") if list(document.section(name))):
        raise InputError(f"[{table}] has no place with kind = classes; remove it, and give any formula to --columns")
    reader, loss = (
        EntryReader(document, fixed, class_parameters(document), ["error"]),
        _choice(estimator, "loss", list(ClassLoss)),
    )
    with estimator.at("penalty") as given:
        ridge = sp.cancel(2 * (penalty := reader.read(given, s.w)) / s.w**2)
        if ridge.has(s.w) or known_sign(ridge) != 1:
            raise InputError(f"with many classes it is a positive multiple of w^2, which {to_text(penalty)} is not")
    shares, gram = _shares(data, reader), _gram(data, reader)
    count, size = _count(data, reader, shares, gram), reader.values.get(s.mu, s.mu) ** 2
    if bool(gram) == ("means" in data):
        raise InputError('data needs means = "orthogonal" or "simplex", or else a gram matrix; give one of the two')
    product = -size / (count - 1) if not gram and _choice(data, "means", _MEANS) == "simplex" else sp.S.Zero
    parameters = tuple(p for p in (*class_parameters(document), *reader.own) if p.symbol in reader.parameters)
    delta, sigma = (reader.values.get(x, x) for x in (s.delta, s.sigma))
    problem = Classes(
        parameters,
        ClassLoss(loss),
        count,
        shares,
        gram,
        size,
        product,
        delta,
        sigma,
        ridge,
        estimator.flag("intercept"),
    )
    if not problem.is_symmetric and count > (most := MOST_UNEQUAL[problem.loss]):
        raise InputError(f"with a gram matrix or unequal shares, the {loss} loss takes up to {most} classes; use fewer")
    model = classes_as_model(problem)
    return replace(
        model,
        typed=replace(model.typed, conditions=tuple(dict.fromkeys(reader.conditions))),
        ends=closed_ends(
            classes_model, document, fixed, [p for p in reader.own if not p.integer], reader.means.sources
        ),
    )


def _choice(section: Section, key: str, known: Any) -> str:
    with section.at(key) as given:
        if (word := spell_name(str(given)).lower()) not in known:
            raise unknown_name(f"{key} for classes", given, map(str, known))
    return word


def _listed(given: Any) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(given, list | tuple) or not 2 <= len(given) <= 100:
        raise InputError("give a list with an entry for each class, such as [0.5, 0.3, 0.2], without quotes round it")
    return list(given)


def _shares(data: Section, reader: EntryReader) -> tuple[Expr, ...]:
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
    """One that has parameters in it is checked at each point."""
    if "gram" not in data:
        return ()
    with data.at("gram") as given:
        rows = tuple(tuple(map(reader.read, _listed(row))) for row in _listed(given))
        pairs = combinations(range(len(rows)), 2)
        if {len(row) for row in rows} != {len(rows)} or any(known_sign(rows[a][b] - rows[b][a]) != 0 for a, b in pairs):
            raise InputError("it holds the dot products of the means; make it square and symmetric")
        if not (matrix := sp.Matrix(rows)).free_symbols and len(rows) <= max(MOST_UNEQUAL.values()):
            coefficients = (-matrix).charpoly().all_coeffs()
            if any(known_sign(coefficient) == -1 for coefficient in coefficients):
                raise InputError("no vectors have these dot products; make it positive semidefinite")
    return rows


def _count(data: Section, reader: EntryReader, *lists: tuple[Any, ...]) -> Expr:
    counts = {sp.Integer(len(each)) for each in lists if each}
    if "classes" in data or not counts:
        with data.at("classes") as given:
            counts.add(count := reader.read(given))
            is_whole = count.is_Integer or any(p.symbol == count and p.integer for p in reader.own)
            if not is_whole or not is_nonnegative(count - 2):
                raise InputError('it is a whole number from 2 on, or a parameter with integer = true in "[2, inf)"')
            if count.is_Integer and count > MOST_CLASSES:
                raise InputError(f"there may be {MOST_CLASSES:,}; use fewer")
    if len(counts) > 1:
        raise InputError("data.classes, data.shares and data.gram count the classes differently; make them agree")
    return counts.pop()
