"""Reads a model file's `[data]` table into a data model, such as a Gaussian mixture or a linear regression.

A model file is the TOML file in which a user states an estimator whose high-dimensional limit is to be derived. Its
`[data]` table says how the samples are drawn. The data model is that statement as a checked object, from which both the
derivation and the simulation work.

The entry `kind` picks the data model's dataclass. Each field of that class is a key of the table, and the field's `Key`
says what the entry holds:

- A formula in the parameters.
- A probability law, such as normal(0, sigma). The one called `signal` is the law of the true weights.
- A `covariance` of the features, as the law of its eigenvalues Λ, or as one such law for each of `class1` and `class0`.
- Random features, which are an `activation` of random projections of the inputs, with `ratio` features for each input.
- `blocks`, each a `share` of the features with its own `covariance` and `signal`. With `paired`, those two are lists
  that go together entry by entry. With `rotated`, the coordinates are the covariance's eigenvectors and not the
  features.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, replace
from pkgutil import resolve_name
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.families import Family, Listed, PointMass, require_nonnegative
from derive.calculus.laws import STANDARD_NORMAL, UNIT, Law, mixture, read_law
from derive.calculus.signs import known_sign
from derive.errors import InputError, naming, unknown_name
from derive.formulas.listed import Entries
from derive.formulas.printing import to_text
from derive.formulas.spelling import say_how_read
from derive.formulas.stable import stabilize
from derive.modelfiles.document import Section
from derive.modelfiles.names import LIST, entries_of, read_entry
from derive.problems import symbols as s
from derive.problems.covariates import Block, of_eigenvalues, of_true_weights
from derive.problems.data import Data, Entered, Key
from derive.problems.features import RandomFeatures
from derive.problems.kinds import KINDS
from derive.terms.tokens import spell_name

CLASSES = ("class1", "class0")
MAX_BLOCKS = 50

Reader = Callable[..., Expr]
"""Reads an entry as a formula in the parameters and the given variables."""


def has_classes(document: Section) -> bool:
    """Whether a file is of a classifier for K classes, which `derive.modelfiles.classes` reads."""
    return spell_name(str(document.section("data").entries.get("kind"))).lower() == "classes"


def kind_of(section: Section) -> type[Data]:
    """The class of the data model that the table's `kind` names."""
    with section.at("kind") as name:
        if not isinstance(name, str) or spell_name(name).lower() not in KINDS:
            raise unknown_name("kind", name, (*KINDS, "classes"))
    kind: type[Data] = resolve_name(KINDS[spell_name(name).lower()])
    return kind


def read_data(section: Section, read: Reader) -> Data:
    """The data model that the table describes, checked."""
    kind = kind_of(section)
    section.allow(("kind", *(entry.name for entry in fields(kind))))
    beside = [name for name in ("signal", "covariance") if name in section]
    if "blocks" in section and beside:
        raise InputError(f"data.{beside[0]} has no place beside data.blocks; give it in each block")
    needed = (entry for entry in fields(kind) if entry.name in section or entry.default is MISSING)
    entries = {entry.name: _entry(section, entry.name, entry.metadata[Key], read) for entry in needed}
    with naming(section.name):
        data = kind(**entries)
        data.check()
    return data


def _entry(section: Section, name: str, key: Key, read: Reader) -> Any:
    """The value of one field of the data model."""
    if key.holds is Entered.FEATURES:
        return _features(section.section(name), read)
    if key.holds is Entered.COVARIANCE:
        return read_covariances(section, read)
    if key.holds is Entered.BLOCKS:
        return _blocks(section, read)
    with section.at(name) as given:
        if key.holds is Entered.FORMULA:
            return key.check(read(given, *key.variables))
        return key.check(_law(given, read, *key.variables, is_ambiguous=True).labelled(name))


def _features(table: Section, read: Reader) -> RandomFeatures:
    table.allow(("activation", "ratio"))
    with table.at("activation") as given:
        activation = stabilize(read(given, s.u))
    with table.at("ratio") as given:
        ratio = read(given)
    with naming(table.name):
        return RandomFeatures(activation, ratio)


def read_covariances(section: Section, read: Reader, is_paired: bool = False) -> tuple[Law, ...]:
    """The law of the covariance's eigenvalues, or one law for each of two classes if those differ.

    If `is_paired`, a list of eigenvalues goes entry by entry with the list of true weights.
    """
    if not isinstance(section.entries["covariance"], Mapping):
        with section.at("covariance") as given:
            return (of_eigenvalues(_law(given, read, keeps_order=is_paired)).labelled(s.Lambda.name),)
    table = section.section("covariance")
    table.allow(CLASSES)
    laws = []
    for name, own in zip(CLASSES, s.BY_CLASS, strict=True):
        with table.at(name) as given:
            laws.append(of_eigenvalues(_law(given, read, keeps_order=True)).labelled(own.Lambda.name))
    first, second = laws
    if first.labelled("") == second.labelled(""):
        return (first.labelled(s.Lambda.name),)
    return first, second


def _law(given: Any, read: Reader, *variables: Symbol, keeps_order: bool = False, is_ambiguous: bool = False) -> Law:
    """The probability law in an entry. A bare formula is read as a point mass.

    With `keeps_order`, a list stays in its order, so that it can be read side by side with another. With
    `is_ambiguous`, a bare value could have been meant as a standard deviation, and the user is told how it was read.
    """
    given = given.tolist() if hasattr(given, "tolist") else given
    if keeps_order and isinstance(given, str):
        listed = LIST.fullmatch(given.strip())
        if listed:
            given = entries_of(listed)
    if keeps_order and isinstance(given, list | tuple) and len(given) > 1:
        values = list(map(read_entry, given))
        if not all(value.is_Rational for value in values):
            raise InputError("lists that go side by side hold plain numbers; write them as decimals")
        return mixture((1, Listed(Entries(values))))
    formula = read(given, *variables, is_law=True)
    if is_ambiguous and not formula.has(Family) and formula != 0:
        value = to_text(formula)
        say_how_read(
            f"{value} in place of a law is read as point({value}), a constant; for a spread write normal(0, {value})"
        )
    return read_law(formula if formula.has(Family) else PointMass(formula))


def _blocks(section: Section, read: Reader) -> tuple[Block, ...]:
    """The blocks of features, whose shares must sum to 1."""
    with section.at("blocks") as given:
        if not isinstance(given, list | tuple) or not given or len(given) > MAX_BLOCKS:
            raise InputError(f"give a list of 1 to {MAX_BLOCKS} tables {{ share, covariance, signal }}")
    tables = Section(section.name, {f"blocks[{number}]": table for number, table in enumerate(given, 1)})
    blocks = [_block(tables.section(name), read) for name in tables]
    with section.at("blocks"):
        total = sp.Add(*(block.share for block in blocks))
        if known_sign(total - 1) != 0:
            raise InputError(f"the shares sum to {to_text(total)}; make them sum to 1")
        if len({len(block.covariances) for block in blocks}) > 1:
            return tuple(map(_with_two_covariances, blocks))
    return tuple(blocks)


def _with_two_covariances(block: Block) -> Block:
    """The block with a covariance for each class, which it needs if any other block has that."""
    first = block.covariances[0]
    last = block.covariances[-1]
    return replace(block, covariances=(first, last))


def _block(table: Section, read: Reader) -> Block:
    table.allow(("share", "covariance", "signal", "paired", "rotated"))
    is_paired = table.flag("paired")
    signal = STANDARD_NORMAL
    with table.at("share") as given:
        share = read(given)
        require_nonnegative("share", share)
    covariances = read_covariances(table, read, is_paired) if "covariance" in table else (UNIT,)
    if "signal" in table:
        with table.at("signal") as given:
            signal = of_true_weights(_law(given, read, s.Lambda, keeps_order=is_paired)).labelled("signal")
    with naming(table.name):
        return Block(share, covariances, signal, is_paired, table.flag("rotated"))
