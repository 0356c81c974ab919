"""Writes a claim that was given to `verify`, such as "0 < error < 1/2 and diff(error, delta) < 0", in LaTeX.

`verify` proves or refutes such a claim over ranges of a model's parameters, and its table of verdicts quotes the claim
in a form that can go into a paper. A claim is one or more chains of comparisons, joined by "and". A chain has its
sides, which are formulas in the model's outputs and parameters, and a link such as `<=` between each two of them.
diff(error, delta) is a derivative, which is printed and not worked out.
"""

from sympy import Expr, Symbol

from derive.formulas.expressions import NotReal, to_sympy
from derive.formulas.operators import Slope
from derive.formulas.printing import to_latex
from derive.model import Model
from derive.terms.term import symbol
from numerics.proofs.claims import Claim

_SIGNS = {"<=": r"\leq", ">=": r"\geq", "==": "="}


def claim_latex(claim: Claim, model: Model) -> str:
    """The claim in LaTeX, without dollar signs. A number that is out of range or not real raises `InputError`."""
    meanings: dict[str, Expr] = {name: Symbol(name, extended_real=True) for name in model.outputs}
    meanings |= {parameter.name: parameter.symbol for parameter in model.parameters}
    symbols = {symbol(name): meaning for name, meaning in meanings.items()}
    chains = []
    try:
        for sides, links in claim.chains:
            parts = []
            for side, link in zip(sides, (*links, ""), strict=True):  # no link follows the last side
                formula = to_sympy(side, symbols, {"diff": Slope})
                parts += [to_latex(formula), _SIGNS.get(link, link)]
            chains.append(" ".join(parts))
    except NotReal:
        raise NotReal(claim.text) from None
    return r"\mbox{ and }".join(chains).strip()
