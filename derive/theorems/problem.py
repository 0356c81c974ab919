"""The opening of a theorem: the data and the estimator as one model has them, with nothing that it lacks.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j), where t_i is sample i's margin or residual. A `Problem` words its
`Setting` at some values of the parameters. For the LASSO that reads

    Let y_i = x_i·w0/√p + z_i, where x_i ~ N(0, I). ... Let ŵ minimise Σ (y_i - x_i·w/√p)²/2 + λ Σ |w_j|.

An identity covariance, a penalty of 0 and an intercept that is not fitted are not mentioned. A kind of data that is not
built in is stated in its own words, `Data.description`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, fields
from functools import cached_property, reduce
from typing import Any

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import LATENT, NORM
from derive.calculus.families import Listed, Normal, PointMass
from derive.calculus.laws import Law
from derive.formulas.trees import put_in
from derive.model import Prose
from derive.problems import symbols as s
from derive.problems.covariates import Block
from derive.problems.linear import Linear
from derive.problems.mixture import Mixture
from derive.problems.notation import ClassLoss, Distributed, Entry, Norm
from derive.problems.response import SingleIndex
from derive.problems.setting import Setting
from derive.theorems import notation as k
from derive.theorems.claims import Part, Shown, listed, rewritten, say
from derive.theorems.spelling import compared

_WORDED_SAMPLINGS = (Linear.sampling, SingleIndex.sampling, Mixture.sampling)
_WORDED_KEYS = ("signal", "covariance", "blocks", "unobserved", "features", "noise", "link", "response")
_LONGEST_LIST = 12
_LATENT = k.Letter("R")
_LABELS = (sp.S.One, sp.S.NegativeOne)

AS_RANDOM = {s.y: k.Y, s.noise: k.Z, s.S: k.S, LATENT: k.S, s.G: k.G, s.H: k.H, s.w0: k.W0, s.bias: k.intercept}
"""The letter that a theorem has for each symbol of the scalar problem."""
AS_RANDOM |= {s.in_class1: k.Indicator(k.Equal(k.Y, 1)), s.in_class0: k.Indicator(k.Equal(k.Y, -1))}


def with_constraints(function: Expr) -> tuple[Expr, list[Basic]]:
    """A function that is infinite somewhere, as its finite part and the conditions for that."""
    constraints = []
    for cases in sorted(function.atoms(sp.Piecewise), key=str):
        finite = [pair for pair in cases.args if not pair.expr.has(sp.oo)]
        start = cases.args.index(finite[0]) if finite else 0
        before, after = cases.args[:start], cases.args[start + len(finite) :]
        if finite and (before or after) and all(pair.expr is sp.oo for pair in (*before, *after)):
            allowed = sp.And(sp.Or(*(pair.cond for pair in finite)), *(sp.to_nnf(~pair.cond) for pair in before))
            constraints.append(compared(allowed))
            function = function.xreplace({cases: sp.Piecewise(*finite[:-1], (finite[-1].expr, True))})
    return function, constraints


def _summed(term: Expr, index: Symbol, count: Symbol) -> Expr:
    """The sum of a term over an index, with its constant factor in front."""
    if term == 0:
        return term
    constant, rest = term.as_independent(index, as_Add=False)
    return constant * k.Total(rest, index, count)


def over_features(term: Expr, weights: Symbol, is_diagonal: bool = True) -> Expr:
    """The sum over the features of a formula in a weight w, its true value w0 and Λ, by norms if it can.

    Unless the covariance `is_diagonal`, the sum is over its eigenvectors, and Λ is no entry of the matrix.
    """
    constant, rest = term.as_independent(s.w, s.w0, *_COVARIANCES, as_Add=False)
    products = {s.w**2: (weights, weights), s.w * s.w0: (weights, k.w0), s.w0**2: (k.w0, k.w0)}
    products |= dict.fromkeys(((s.w - s.w0) ** 2, (s.w0 - s.w) ** 2), (weights - k.w0, weights - k.w0))
    for product, (left, right) in products.items():
        if rest == product:
            return constant * (Norm(left) ** 2 if left == right else k.Inner(left, right))
        for eigenvalue, matrix in _COVARIANCES.items():
            if rest == eigenvalue * product and left == right:
                return constant * Norm(k.Times(k.Root(matrix), k.Group(left) if left.is_Add else left)) ** 2
            if rest == eigenvalue * product:
                return constant * k.Inner(left, k.Times(matrix, right))
    if not is_diagonal and rest.has(*_COVARIANCES):
        return constant * _in_matrices(rest, weights)
    if rest.is_Add and not rest.has(s.w0) and all(each.has(s.w) for each in rest.args):
        return sp.Add(*(over_features(constant * each, weights) for each in rest.args))
    entries = {s.w: k.At(weights, k.j), s.w0: k.At(k.w0, k.j)}
    entries |= {eigenvalue: k.At(matrix, k.Pair(k.j, k.j)) for eigenvalue, matrix in _COVARIANCES.items()}
    return _summed(term.xreplace(entries), k.j, k.p)


def _in_matrices(term: Expr, weights: Symbol) -> Expr:
    """A sum over the eigenvectors, as quadratic forms and a trace of functions of the covariance; nan if it is not."""
    polynomial = term.as_poly(s.w, s.w0)
    if polynomial is None:
        return sp.nan
    forms = []
    for (fitted, true), coefficient in polynomial.terms():
        constant, function = coefficient.as_independent(*_COVARIANCES, as_Add=False)
        matrix = function.xreplace(_COVARIANCES)
        vectors = [weights] * fitted + [k.w0] * true
        if not vectors:
            forms.append(constant * (k.p if function == 1 else k.Trace(matrix)))
        elif len(vectors) != 2:
            return sp.nan
        elif function == 1 or function in _COVARIANCES:
            forms.append(over_features(coefficient * s.w**fitted * s.w0**true, weights))
        else:
            forms.append(constant * k.Inner(vectors[0], k.Times(k.Group(matrix), vectors[1])))
    return sp.Add(*forms)


_COVARIANCES = {s.Lambda: k.Sigma}
_COVARIANCES |= {each.Lambda: k.At(k.Sigma, label) for each, label in zip(s.BY_CLASS, _LABELS, strict=True)}


@dataclass(frozen=True)
class Problem:
    """An estimator and its data, where some parameters have `values`.

    With `has_unit_weights` the weights are divided by √p, as in the SVM paper, so that a score is x·w + b.
    """

    setting: Setting
    values: Mapping[Symbol, Expr]
    has_unit_weights: bool = False

    def given(self, formula: Expr) -> Expr:
        """The formula in the parameters that have no value."""
        return put_in(self.setting.in_parameters(formula), self.values)

    @cached_property
    def is_worded(self) -> bool:
        """Whether the data are of a built-in kind, with no key that the sentences here would leave out."""
        data = self.setting.data
        others = (key for key in fields(data) if key.name not in _WORDED_KEYS)
        is_usual = all(key.default is not MISSING and getattr(data, key.name) == key.default for key in others)
        return is_usual and type(data).sampling in _WORDED_SAMPLINGS

    @property
    def eigenvalue(self) -> Expr | None:
        """The c of a covariance c·I, or None for any other covariance."""
        eigenvalue = self.setting.data.covariates.only_eigenvalue
        return None if eigenvalue is None else self.given(eigenvalue)

    def law(self, law: Law, at: Mapping[Symbol, Expr] | None = None, scale: Expr = sp.S.One) -> Prose:
        """A law times a `scale`, in words that can follow "is": "N(0, 1) with probability ε and otherwise 0"."""
        components = [(self.given(share), self.given(family)) for share, family in law.components]
        phrases = []
        for share, family in components:
            if share != 0:
                phrases.append((share.xreplace(at or {}), _draw(family.xreplace(at or {}), self.given(scale))))
        *likely, (_, last) = sorted(phrases, key=lambda phrase: sp.count_ops(phrase[0]))
        if not likely:
            return last
        return listed([*((draw, " with probability ", share) for share, draw in likely), ("otherwise ", last)])

    def score(self, index: Symbol, weights: Symbol, intercept: Symbol) -> Expr:
        """The fitted score of a sample."""
        product = k.Inner(k.At(k.x, index), weights)
        score = product if self.has_unit_weights else k.OverRoot(product, k.p)
        return score + intercept if self.setting.intercept else score

    def at_sample(self, formula: Expr, index: Symbol, weights: Symbol = k.w_hat, intercept: Symbol = k.b_hat) -> Expr:
        """A formula in a sample's margin or residual t, its response y and so on, at the sample of an index."""
        response = k.At(k.y, index)
        t = self.setting.argument(self.score(index, weights, intercept)).xreplace({Entry(s.y): response})
        known = {s.t: t, s.y: response, s.noise: k.At(k.noise, index), NORM: Norm(weights) / sp.sqrt(k.p)}
        known[s.S] = k.At(k.u, index) / sp.sqrt(self.given(s.rho0))
        known |= {name: AS_RANDOM[name].xreplace({k.Y: response}) for name in (s.in_class1, s.in_class0)}
        return formula.xreplace(known)

    def total_loss(self, loss: Expr, weights: Symbol, intercept: Symbol) -> Expr:
        return _summed(self.at_sample(loss, k.i, weights, intercept), k.i, k.n)

    @cached_property
    def loss(self) -> Expr:
        """The loss as it is printed: by its formula, or as ℓ(t) if that has cases or repeats t."""
        loss = self.given(self.setting.loss)
        if isinstance(loss, ClassLoss):
            return k.Of(k.At(k.loss, s.y), s.t)
        finite, _ = with_constraints(loss)
        if (finite.has(sp.Piecewise) or finite.count(s.t) > 1) and not loss.has(s.y, NORM):
            return k.Of(k.loss, s.t)
        return loss

    def estimator(self) -> Iterator[Part]:
        """The sentence that defines the fit."""
        setting = self.setting
        loss, on_samples = with_constraints(self.loss)
        penalty, on_weights = with_constraints(self.given(setting.penalty))
        total = self.total_loss(loss, k.w, k.b)
        if self.has_unit_weights:
            total /= k.p
        elif setting.has_outer:
            total = k.p * self.given(setting.outer).xreplace({s.L: total / k.p})
        fit = listed([k.w_hat, k.b_hat]) if setting.intercept else say(k.w_hat)
        constraints = [(self.at_sample(each, k.i, k.w, k.b), " for all ", k.i) for each in on_samples]
        constraints += [(each.xreplace({s.w: k.At(k.w, k.j)}), " for all ", k.j) for each in on_weights]
        yield say("Let ", fit, " minimise")
        yield Shown(total + over_features(penalty, k.w), may_run_in=True)
        over = listed([k.Vector(k.w, k.p), k.Real(k.b)] if setting.intercept else [k.Vector(k.w, k.p)])
        sentence = say("over ", over, say(", subject to ", listed(constraints)) if constraints else ())
        if not isinstance(self.loss, k.Of):
            yield say(sentence, ".")
            return
        yield say(sentence, ", where")
        for label in _LABELS if self.loss.has(s.y) else _LABELS[:1]:
            formula = self.given(setting.loss).xreplace({s.y: label, NORM: Norm(k.w) / sp.sqrt(k.p)})
            yield Shown(k.Equal(self.loss.xreplace({s.y: label}), formula).xreplace({s.t: k.t}), may_run_in=True)

    def data(self) -> Prose:
        """The sentences that define the samples."""
        data = self.setting.data
        if not self.is_worded:
            laws = listed(law for law in data.laws() if not law.has(s.rho0))
            words = say(data.description(), " ", data.assumptions(), " Here ", laws, ".")
            letters = {s.x: k.x, s.y: k.y, s.u: k.u, s.p: k.p, s.w0: k.w0, s.rho0: self.given(s.rho0), **self.values}
            entry = say(" Let ", k.W0, " have the law of an entry of ", k.w0, ".")
            return say(rewritten(words, letters, in_words=True), entry)
        x, y = k.At(k.x, k.i), k.At(k.y, k.i)
        opening = say(
            "Let the samples ", k.Group(k.Both(x, y)), ", ", k.AtMost(k.AtMost(1, k.i), k.n), ", be independent"
        )
        if isinstance(data, Mixture):
            return say(opening, ". ", self._classes())
        assert isinstance(data, SingleIndex)
        if data.features is None:
            features = say(Distributed(x, k.CentredNormal(self._covariance())))
            score = k.OverRoot(k.Inner(x, k.w0), k.p)
            truth = self._features()
        else:
            inputs = k.At(k.v, k.i)
            projection = k.At(k.Group(k.OverRoot(k.Times(k.F, inputs), k.d)), k.j)
            feature = k.Equal(
                k.At(k.x, k.Pair(k.i, k.j)), self.given(data.features.activation).xreplace({s.u: projection})
            )
            features = say(Distributed(inputs, k.CentredNormal(k.Identity(k.d))), ", ", feature)
            score = k.OverRoot(k.Inner(inputs, k.beta), k.d)
            truth = say(
                "The matrix ", k.F, " has independent standard normal entries, ",
                k.Tends(k.Quotient(k.p, k.d), self.given(data.features.ratio)), ", and each entry of ",
                k.Vector(k.beta, k.d), " is independently ", self.law(data.signal), ".",
            )  # fmt: skip
        unseen: Prose = ()
        if (variance := self.given(data.unobserved)) != 0:
            score += k.At(k.unseen, k.i)
            unseen = say(" The ", Distributed(k.At(k.unseen, k.i), Normal(0, sp.sqrt(variance))), " are not observed.")
        return say(opening, ", with ", features, " and ", self._response(score), unseen, " ", truth)

    def _response(self, score: Expr) -> Prose:
        data: Any = self.setting.data
        y, u = k.At(k.y, k.i), k.At(k.u, k.i)
        if not hasattr(data, "noise"):
            return say(k.Equal(u, score), ". Given ", u, ", the response ", y, " is ", self._given_score(u), ".")
        if self.law(data.noise) == (sp.S.Zero,):
            return say(k.Equal(y, score), ".")
        noise = k.At(k.noise, k.i)
        return say(k.Equal(y, score + noise), ". The noise ", noise, " is independently ", self.law(data.noise), ".")

    def _given_score(self, score: Expr) -> Prose:
        data: Any = self.setting.data
        if hasattr(data, "link"):
            return self._label(self.given(data.link).xreplace({s.u: score}))
        return self.law(data.law, {s.u: score})

    def _label(self, chance: Expr) -> Prose:
        return say(_LABELS[0], " with probability ", chance, " and otherwise ", _LABELS[1])

    def _covariance(self) -> Expr:
        if self.eigenvalue is not None:
            return self.eigenvalue * k.Identity(k.p)
        return k.Sigma if len(self.setting.data.covariates.overlaps) == 1 else k.At(k.Sigma, k.At(k.y, k.i))

    def _classes(self) -> Prose:
        y, z = k.At(k.y, k.i), k.At(k.noise, k.i)
        mean = k.class_mean if self.has_unit_weights else k.OverRoot(k.w0, k.p)
        sample = k.Equal(k.At(k.x, k.i), k.Times(y, mean) + self.given(s.sigma) * z)
        words = say("The label ", y, " is ", self._label(self.given(s.pi1)), ", and ", sample)
        words += say(" with an independent ", Distributed(z, k.CentredNormal(self._covariance())))
        if self.has_unit_weights:
            return say(words, " and ", k.Equal(Norm(mean), self.given(s.mu)), ".")
        return say(words, ". ", self._features())

    def _features(self) -> Prose:
        """The sentence on the true weights and the covariance."""
        covariates = self.setting.data.covariates
        truth = k.Vector(k.w0, k.p)
        if self.eigenvalue is not None and len(covariates.blocks) == 1:
            signal = self._signal(covariates.blocks[0])
            return say("The entries of ", truth, " are independent copies of ", k.W0, ", which is ", signal, ".")
        names = covariates.blocks[0].names
        matrices = listed(_COVARIANCES[name] for name in names)
        letters = listed([*names, k.W0])
        if self.eigenvalue is not None:
            opening = say("The entries of ", truth, " are independent copies of ", k.W0)
        elif covariates.is_diagonal:
            opening = say("The covariance is diagonal. For each feature, its entries in ", matrices, " and in ", truth,
                          " are an independent copy of ", letters)  # fmt: skip
        else:
            opening = say("The eigenvalues of ", matrices, " and the coordinates of ", truth,
                          " along its eigenvectors have the joint limit law of ", letters)  # fmt: skip
        return say(opening, ". ", self.joint_law())

    def _signal(self, block: Block) -> Prose:
        at = {} if self.eigenvalue is None else {s.Lambda: self.eigenvalue}
        return self.law(block.signal, at, self.setting.data.signal_scale)

    def joint_law(self, opening_word: str = "Here ") -> Prose:
        """The sentences on the joint law of a feature's eigenvalue Λ and its true weight W0."""
        sentences = []
        blocks = self.setting.data.covariates.blocks
        for block in blocks:
            laws = [(name, " is ", self.law(law)) for name, law in zip(block.names, block.covariances, strict=True)]
            link = "independently " if len(laws) == 1 else ""
            if block.is_paired:
                link = "at the same place in its list "
            elif block.signal.as_expression().has(s.Lambda):
                link = "given that, "
            opening = say("With probability ", self.given(block.share), ", ") if len(blocks) > 1 else say(opening_word)
            of_eigenvalues = say([(law, ", ") for law in laws], "and ", link) if self.eigenvalue is None else ()
            sentences.append(say(opening, of_eigenvalues, k.W0, " is ", self._signal(block), "."))
        return say([(" " if place else "", sentence) for place, sentence in enumerate(sentences)])

    def variables(self, formulas: Basic) -> Prose:
        """The sentence that defines the standard normals and a sample's own variables that some formulas use."""
        data: Any = self.setting.data
        of_sample: list[Prose] = []
        needs_score = formulas.has(k.S)
        if not self.is_worded:
            of_sample = self._groups(formulas)
            needs_score = False
        elif formulas.has(k.Y) and isinstance(data, Mixture):
            of_sample = [say(k.Y, " be ", self._label(self.given(s.pi1)))]
        elif formulas.has(k.Y):
            needs_score = True
            score = sp.sqrt(self.given(s.rho0)) * k.S
            if hasattr(data, "noise"):
                of_sample = [say(k.Z, " be an independent copy of the noise"), say(k.Equal(k.Y, score + k.Z))]
            else:
                of_sample = [say(k.Y, ", given all these, be ", self._given_score(score))]
        elif formulas.has(k.Z):
            of_sample = [say(k.Z, " have the law of the noise")]
        normals = [letter for letter in (k.G, k.H) if formulas.has(letter)] + [k.S] * needs_score
        of_features = [letter for letter in (*_COVARIANCES, k.W0) if formulas.has(letter)]
        sentences = []
        if normals:
            kind = "independent standard normals" if len(normals) > 1 else "standard normal"
            others = [letter for letter in (k.Y, k.Z) if formulas.has(letter) and not needs_score] + of_features
            apart = say(", independent of ", listed(others)) if others else ()
            sentences.append(say(listed(normals), f" be {kind}", apart))
        sentences = [*sentences, *of_sample] if needs_score else [*of_sample, *sentences]
        if not sentences:
            return ()
        return say("Let ", [(", and let " if place else "", each) for place, each in enumerate(sentences)], ".")

    def _groups(self, formulas: Basic) -> list[Prose]:
        """The law of a sample's own variables, from the groups of a kind of data that is not built in."""
        groups = self.setting.data.groups()
        # A group's S need not be the normal on which its probability depends, so that has a letter of its own.
        letters = AS_RANDOM | {s.own_normal: k.U, LATENT: _LATENT}
        names = [name for name in groups[0].values if formulas.has(letters.get(name, name))]
        cases = []
        for group in groups if names else ():
            stated = listed(k.Equal(name, self.given(group.values[name])).xreplace(letters) for name in names)
            cases.append(say(stated, " with probability ", self.given(group.weight).xreplace(letters)))
        if not cases:
            return []
        used = sp.Tuple(*(part for part in say(cases) if isinstance(part, Basic)))
        normals = [say(normal, " be standard normal") for normal in (k.U, _LATENT) if used.has(normal)]
        return [*normals, listed(cases)]


def _from_a_list(family: Listed) -> Prose:
    """A law that is a list. A long list is named and not shown, since a reader would fill in dots by a pattern."""
    values, *weights = (column.numbers for column in family.args)
    if len(values) > _LONGEST_LIST:
        return (f"{'drawn from' if weights else 'uniform on'} a given list of {len(values)} numbers",)
    shown = k.Numbers(reduce(k.Both, values))
    if not weights:
        return ("uniform on the list ", shown)
    chances = (weight / len(values) for weight in weights[0])
    return ("drawn from the list ", shown, " by the probabilities ", k.Numbers(reduce(k.Both, chances)))


def _draw(family: Expr, scale: Expr) -> Prose:
    """One family of a law, times a scale."""
    if isinstance(family, PointMass):
        return (scale * family.args[0],)
    if isinstance(family, Normal):
        return (Normal(*(scale * argument for argument in family.args)),)
    draw: Prose = (family,)
    if isinstance(family, Listed):
        draw = _from_a_list(family)
    return draw if scale == 1 else say(scale, " times a variable that is ", draw)
