"""Reads the `[outputs]` table of a classifier with K classes: the user's own formulas for further results.

The classifier is linear, with a score for each class, and a model file describes it so that its high-dimensional limit
can be derived. The user's formulas are rewritten here in the quantities whose limits that derivation gives. They may
use the parameters, the test error, each class's error, m (the weights' overlap with the class means), q (their squared
norm), and means E[...] over the training samples.

A sample's margin `t` is its own class's score less the best of the others, and `loss` is its loss. Only two such means
are derived: the training error E[step(-t)] and the training loss E[loss]. Any mean that is linear in those two is
rewritten in them, and any other is refused. For example, E[step(t)] becomes 1 minus the training error, and E[t^2] is
refused.

Formulas are handled as `Term`s, syntax trees of the user's text, in which `leaf(symbol)` stands for a symbol.
"""

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import NORM
from derive.classes import symbols as k
from derive.classes.problem import MOST_UNEQUAL, OwnOutput
from derive.errors import InputError
from derive.modelfiles.document import Section
from derive.modelfiles.entries import EntryReader
from derive.modelfiles.names import leaf, only_in
from derive.problems import symbols as s
from derive.terms.parser import EXPECTATION
from derive.terms.term import ONE, Term, minus

_LOSS = Symbol("loss", real=True)
_CLASS_ERRORS = [k.class_error(label) for label in range(max(MOST_UNEQUAL.values()))]

OFFERED = [name.name for name in (_LOSS, *_CLASS_ERRORS)]
"""The names that outputs may use, unless the file declares them for something else."""

# The indicator that a training sample is misclassified.
_IS_MISSED = Symbol("<is missed>", real=True)
_MEANS = {leaf(_IS_MISSED): leaf(k.TRAINING_ERROR), leaf(_LOSS): leaf(k.TRAINING_LOSS)}
_ONLY_TWO_MEANS = "with many classes, the means over the fit are E[step(-t)] and E[loss]; write it in those"


def read_outputs(section: Section, reader: EntryReader, count: Expr, are_alike: bool) -> dict[str, OwnOutput]:
    """Read the user's outputs for `count` classes, and return them by name.

    If the classes `are_alike`, so that all play the same part, each class's error is the overall test error.
    """
    names = reader.names
    names.expressions |= {leaf(name): name for name in (_IS_MISSED, k.TRAINING_ERROR, k.TRAINING_LOSS)}
    fewest_classes = 2 if count.is_Symbol else int(count)
    errors = [error for error in _CLASS_ERRORS[:fewest_classes] if error in reader.later]
    allowed = [k.ERROR, *errors, s.m, s.q, *reader.parameters]
    replacements = dict(reader.replacements)
    if are_alike:
        replacements |= {leaf(error): leaf(k.ERROR) for error in errors}

    outputs = {}
    for name, key in reader.outputs.items():
        typed = names[name]
        with section.at(key):
            term = typed.replaced(replacements).rewritten(lambda node: _over_samples(node, reader))
            if term.symbols & {leaf(s.w), leaf(s.w0), leaf(NORM)}:
                raise InputError(_ONLY_TWO_MEANS)
            if strays := term.symbols & _of_a_sample(reader):
                raise InputError(f"{min(stray.value for stray in strays)} is random; put it inside E[...]")
            term = only_in(reader.means.work_out(term), allowed)
            outputs[name] = OwnOutput(names.expression(term), term)
    return outputs


def _of_a_sample(reader: EntryReader) -> set[Term]:
    """The names that change from sample to sample."""
    return {leaf(s.t), leaf(_LOSS)} if _LOSS in reader.later else {leaf(s.t)}


def _over_samples(node: Term, reader: EntryReader) -> Term:
    """Rewrite a mean over the training samples in the training error and loss. Any other node stays as it is."""
    if node.op != EXPECTATION or not node.symbols & _of_a_sample(reader):
        return node
    body = node.args[0].rewritten(lambda part: _as_miss(part, reader))
    means = {each: mean for each, mean in _MEANS.items() if each in {leaf(_IS_MISSED), *_of_a_sample(reader)}}
    variables = [reader.names.expressions[each] for each in means]
    formula = reader.names.expression(body)
    is_linear = formula.is_polynomial(*variables) and sp.Poly(formula, *variables).total_degree() <= 1
    if not is_linear or any(name.op == "random" for name in body.symbols):
        raise InputError(_ONLY_TWO_MEANS)
    return body.replaced(means)


def _as_miss(node: Term, reader: EntryReader) -> Term:
    """A node step(c·t), with a number c, rewritten in the indicator of a miss. Any other node is returned as it is."""
    if node.op != "step" or leaf(s.t) not in node.symbols:
        return node
    factor = reader.names.expression(node.args[0]) / s.t
    if not factor.is_Rational:
        return node
    if factor < 0:
        return leaf(_IS_MISSED)
    if factor > 0:
        return minus(ONE, leaf(_IS_MISSED))
    return node
