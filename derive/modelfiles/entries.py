"""Reads the formulas of a statistical problem in a model file: its loss, its penalty and the entries of its data.

The problem is to minimise Σ loss(t_i) + Σ penalty(w_j) over the weights w of a linear model, and the engine derives its
high-dimensional limit from these formulas. All of them go through one `EntryReader`, so that they share the file's
parameters and definitions.

Each formula is parsed into a `Term`, a syntax tree of the user's text, and handed to the derivation as a SymPy
expression. SymPy simplifies x/x to 1 and so forgets where a formula exists. The tree is therefore kept too, among the
`conditions`. A later proof must show that each of those is defined, which here means x ≠ 0.

For example, in the penalty "lambda*|w|" the name lambda must be one of the file's parameters or definitions, and w is
built in. These names are built in:

- the random variables: a margin or residual t, a weight w, a true weight w0, and a true score or activation's input u;
- the data's parameters, such as delta, the intercept `bias`, and the standard outputs, such as `error`;
- three unknowns of the limit's equations: m, the overlap of the fitted weights with the signal; q, their mean square
  weighted by the covariance; and V, the scale of the loss's Moreau envelope.

A few more are built in only if the file has not used the name for something else (`names.offer`): the response y, the
fitted `score`, an eigenvalue Lambda of the covariance, the summed loss per feature L, and the `MULTIPLIERS`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sympy import Expr, Symbol

from derive.calculus.signs import is_nonnegative, known_sign
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.limits.derivation import UNKNOWNS, standard_names
from derive.model import Variable
from derive.modelfiles.document import Section
from derive.modelfiles.law_names import LAWS
from derive.modelfiles.means import TypedMeans
from derive.modelfiles.names import NORMS, Names, leaf, only_in
from derive.modelfiles.probes import require_everywhere
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.terms.term import ZERO, Term
from derive.terms.tokens import spell_name

MULTIPLIERS = (s.m_hat, s.q_hat, s.V_hat, s.q_free)
"""The Lagrange multipliers in the limit's equations, and the variance of the pure noise that the fit adds to t."""

_RANDOM = (s.t, s.w, s.w0, s.u)


def built_in(parameters: Sequence[Variable], outputs: Iterable[str]) -> dict[str, Symbol]:
    """The built-in symbols by name. An output such as `error` stands for itself until the data are known."""
    symbols = (*_RANDOM, *(parameter.symbol for parameter in parameters), s.m, s.q, s.V, s.bias)
    return {name: Symbol(name, real=True) for name in outputs} | {variable.name: variable for variable in symbols}


class EntryReader:
    """The names in one file, and the reader of its formulas.

    Args:
        document: The model file.
        fixed: Values that replace their parameters wherever the file names them.
        given: The data model's parameters, such as delta. The file may define one, as in delta = "1/kappa".
        standard: The names of the standard outputs.
        later: The names of further built-in outputs, each of which is dropped if the user has taken its name.

    Attributes:
        own: The parameters that the file declares.
        parameters: The symbols of all the parameters that remain free.
        outputs: The key of each of the user's outputs, by name.
        values: The formula for each of the data's parameters that the file defines.
        replacements: The same formulas as `Term`s.
        conditions: A `Term` for each formula that has been read, which is defined just where that formula is.
    """

    def __init__(
        self,
        document: Section,
        fixed: Mapping[str, Expr],
        given: Sequence[Variable],
        standard: Iterable[str],
        later: Iterable[str] = (),
    ) -> None:
        definitions = document.section("definitions")
        outputs = document.section("outputs")
        reserved = [unknown.name for unknown in UNKNOWNS]
        self.names = names = Names(built_in(given, standard).values(), reserved, fixed)
        self.means = TypedMeans(names)
        self.conditions: list[Term] = []
        self.own = names.declare(document.section("parameters"), is_parameter=True)
        replaced = {p: key for p in given for key in definitions if spell_name(key) == p.name}
        defined = names.define(definitions, (key for key in definitions if key not in replaced.values()))
        self.outputs = names.define(outputs, outputs)
        self.later = [Symbol(name, real=True) for name in later if name not in names]
        names.offer((s.y, s.score, s.Lambda, s.L, *MULTIPLIERS, *self.later))
        names.operators = NORMS
        self.parameters = [p.symbol for p in (*given, *self.own) if p not in replaced]
        self.replacements: dict[Term, Term] = {}
        self.values = {p.symbol: self._replacement(p, definitions, key) for p, key in replaced.items()}
        for name in defined:
            names[name]  # looking a definition up reads it, which shows a mistake even if it is never used

    @classmethod
    def of_kind(cls, document: Section, fixed: Mapping[str, Expr], kind: type[Data]) -> "EntryReader":
        """The reader for a file with this kind of data."""
        return cls(document, fixed, kind.parameters, standard_names(kind), kind.later_outputs())

    def read(self, given: Any, *variables: Symbol, is_law: bool = False) -> Expr:
        """An entry as a SymPy formula, or as a law, in the parameters and the `variables`.

        The `variables` are those that this entry may use, such as t for a loss. It must be real for every value of
        each. Any mean E[...] in it is worked out first. The symbols that it uses are added to `means.sources`, since
        only those parameters can change the derivation when they are given values.
        """
        if isinstance(given, Term):
            term = given
        elif is_law:
            term = self.names.read_law(given)
        else:
            term = self.names.read(given)
        if leaf(s.delta) in term.symbols and {s.t, s.w} & set(variables):
            raise InputError("delta is the number of samples per feature; give your own parameter another name")
        term = only_in(self.means.work_out(term.replaced(self.replacements)), [*variables, *self.parameters])
        formula = self.names.expression(term, seal=True)
        term = term.rewritten(_without_laws)
        for variable in (variable for variable in variables if leaf(variable) in term.symbols):
            require_everywhere(term, variable, self.names)
        self.means.sources |= term.symbols
        # given(0, term) has the value 0, and exists only where the term does.
        self.conditions.append(Term("given", ZERO, term))
        return formula

    def _replacement(self, parameter: Variable, section: Section, key: str) -> Expr:
        """Read the file's formula for one of the data's parameters, which must stay in that parameter's domain."""
        with section.at(key) as given:
            term = only_in(self.means.work_out(self.names.read(given)), self.parameters)
            domain = parameter.domain
            value = self.read(term)
            for gap, is_open in ((value - domain.start, domain.left_open), (domain.end - value, domain.right_open)):
                is_inside = known_sign(gap) == 1 if is_open else is_nonnegative(gap)
                if not is_inside:
                    raise InputError(f"{to_text(value)} can leave {to_text(domain)}; narrow the domains")
        self.replacements[leaf(parameter.symbol)] = term
        return value


def _without_laws(node: Term) -> Term:
    """A law or a list as the sum of its arguments, which exists exactly where they all do. Any other node stays."""
    return Term("add", ZERO, *node.args) if node.op in (*LAWS, "list") else node
