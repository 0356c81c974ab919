"""The formulas of a file that poses a statistical problem, and what each needs in order to exist."""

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
from derive.modelfiles.means import Means
from derive.modelfiles.names import NORMS, Names, leaf, only_in
from derive.modelfiles.probes import require_everywhere
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.terms.term import ZERO, Term
from derive.terms.tokens import spell_name

MULTIPLIERS = (s.m_hat, s.q_hat, s.V_hat, s.q_free)

_RANDOM = (s.t, s.w, s.w0, s.u)


def built_in(parameters: Sequence[Variable], outputs: Iterable[str]) -> dict[str, Symbol]:
    """An output such as `error` stands for itself until the data are known."""
    symbols = (*_RANDOM, *(parameter.symbol for parameter in parameters), s.m, s.q, s.V, s.bias)
    return {name: Symbol(name, real=True) for name in outputs} | {variable.name: variable for variable in symbols}


class EntryReader:
    """`given` are the data's own parameters. The `later` outputs give way to any name that the user declares."""

    def __init__(
        self,
        document: Section,
        fixed: Mapping[str, Expr],
        given: Sequence[Variable],
        standard: Iterable[str],
        later: Iterable[str] = (),
    ) -> None:
        definitions, outputs = document.section("definitions"), document.section("outputs")
        reserved = [unknown.name for unknown in UNKNOWNS]
        self.names = names = Names(built_in(given, standard).values(), reserved, fixed)
        self.means = Means(names)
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
            names[name]  # one that is never used may still hold a mistake

    @classmethod
    def of_kind(cls, document: Section, fixed: Mapping[str, Expr], kind: type[Data]) -> "EntryReader":
        return cls(document, fixed, kind.parameters, standard_names(kind), kind.later_outputs())

    def read(self, given: Any, *variables: Symbol, is_law: bool = False) -> Expr:
        """A formula in the parameters and the variables, to derive from."""
        term = given if isinstance(given, Term) else self.names.read_law(given) if is_law else self.names.read(given)
        if leaf(s.delta) in term.symbols and {s.t, s.w} & set(variables):
            raise InputError("delta is the number of samples per feature; give your own parameter another name")
        term = only_in(self.means.work_out(term.replaced(self.replacements)), [*variables, *self.parameters])
        formula = self.names.expression(term, seal=True)
        term = term.rewritten(_without_laws)
        for variable in (variable for variable in variables if leaf(variable) in term.symbols):
            require_everywhere(term, variable, self.names)
        self.means.sources |= term.symbols
        self.conditions.append(Term("given", ZERO, term))
        return formula

    def _replacement(self, parameter: Variable, section: Section, key: str) -> Expr:
        with section.at(key) as given:
            term, domain = only_in(self.means.work_out(self.names.read(given)), self.parameters), parameter.domain
            value = self.read(term)
            for gap, is_open in ((value - domain.start, domain.left_open), (domain.end - value, domain.right_open)):
                if not (known_sign(gap) == 1 if is_open else is_nonnegative(gap)):
                    raise InputError(f"{to_text(value)} can leave {to_text(domain)}; narrow the domains")
        self.replacements[leaf(parameter.symbol)] = term
        return value


def _without_laws(node: Term) -> Term:
    return Term("add", ZERO, *node.args) if node.op in (*LAWS, "list") else node
