"""A claim in LaTeX."""

from sympy import Expr, Symbol

from derive.formulas.expressions import NotReal, to_sympy
from derive.formulas.operators import Slope
from derive.formulas.printing import to_latex
from derive.model import Model
from derive.terms.term import symbol
from numerics.proofs.claims import Claim

_SIGNS = {"<=": r"\leq", ">=": r"\geq", "==": "="}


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
