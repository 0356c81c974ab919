"""A claim in LaTeX."""

from sympy import Expr, Symbol

from derive.formulas.expressions import NotReal, to_sympy
from derive.formulas.operators import Operator
from derive.formulas.printing import to_latex
from derive.model import Model
from derive.terms.term import symbol
from numerics.proofs.claims import Claim

_SIGNS = {"<=": r"\leq", ">=": r"\geq", "==": "="}


class Slope(Operator):
    """The total derivative of a quantity in a parameter, with the root moving along."""

    text = "diff({0}, {1})"
    latex = r"\partial {0} / \partial {1}"

    def _parts(self, printer: object, bracket: str) -> list[str]:
        quantity, parameter = super()._parts(printer, bracket)
        return [rf"\left({quantity}\right)" if "left" in bracket and not self.args[0].is_Atom else quantity, parameter]


def claim_latex(claim: Claim, model: Model) -> str:
    """Raises `InputError` for a number that is out of range or not real."""
    meanings: dict[str, Expr] = {name: Symbol(name, extended_real=True) for name in model.outputs}
    meanings |= {parameter.name: parameter.symbol for parameter in model.parameters}
    symbols = {symbol(name): meaning for name, meaning in meanings.items()}
    try:
        chains = [
            " ".join(
                f"{to_latex(to_sympy(side, symbols, {'diff': Slope}))} {_SIGNS.get(link, link)}"
                for side, link in zip(sides, (*links, ""), strict=True)
            )
            for sides, links in claim.chains
        ]
    except NotReal:
        raise NotReal(claim.text) from None
    return r"\mbox{ and }".join(chains).strip()
