"""The theorem on an estimator's limit, with a proposition for each of its other phases.

The theorem has four parts: the hypotheses on the parameters, the data and the estimator (`Problem`), the system, and
the limits of quantities of the fit. The system is the `SmallestSystem` in the variables of the scalar problem. The
SVMs of Kammoun and Alouini keep their paper's variables instead, and so does a model with nothing left to solve.

What the literature's theorems do not cover is stated as a prediction: a mean that jumps at an atom of the limit, and
random features beyond ridge regression, which rest on Gaussian equivalence.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.closed_forms.fresh_names import fresh_names
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.integral import GaussianIntegral
from derive.formulas.special import Phi
from derive.formulas.trees import put_in
from derive.limits.derivation import standard_outputs
from derive.limits.potential import Potential, potential_of
from derive.model import Phase, PhaseKind, Prose, equation
from derive.model.cancelling import plain_sign
from derive.problems import symbols as s
from derive.problems.data import MISTAKE
from derive.problems.linear import Linear
from derive.problems.mixture import Mixture
from derive.problems.notation import FreshMean, Norm, split_off
from derive.problems.setting import Experiment, Fitter, Transition
from derive.theorems import notation as k
from derive.theorems.claims import Claim, Part, Shown, Standing, formulas_in, listed, rewritten, say
from derive.theorems.phases import Phases, threshold
from derive.theorems.problem import AS_RANDOM, Problem
from derive.theorems.quantities import is_covered, of_an_svm, of_the_fit, with_ties_halved
from derive.theorems.request import Request
from derive.theorems.scalar import Scalars
from derive.theorems.spelling import Mean, as_in_papers
from derive.theorems.stated import Stated, solving
from derive.theorems.system import SmallestSystem, smallest_system
from derive.theorems.thresholds import Threshold
from derive.theorems.typed_system import TypedSystem, spelled_out
from derive.theorems.unknowns import Change, change_to

_SAME = ("Take the same data and estimator.",)
_SPARE_LETTERS = ("nu", "zeta", "chi", "omega")


@dataclass(frozen=True)
class OfEstimator:
    """The claims on a model that is the limit of an `experiment`."""

    request: Request
    experiment: Experiment

    @cached_property
    def problem(self) -> Problem:
        setting = self.experiment.setting
        if setting.own_denoiser is None:  # a value may leave a simpler penalty, or none
            setting = replace(setting, penalty=put_in(setting.penalty, self.request.values))
        return Problem(setting, self.request.values, has_unit_weights=self.experiment.fitter is Fitter.LIBSVM)

    @cached_property
    def potential(self) -> Potential:
        return potential_of(self.problem.setting)

    @cached_property
    def phases(self) -> Phases:
        return Phases(self.request.model, self.request.values, self.problem)

    @cached_property
    def _outputs(self) -> dict[str, Expr]:
        """The outputs that have a finite limit, in means. A mean over a new sample is in closed form if it has one."""
        data = self.problem.setting.data
        outputs = {}
        for name, output in self.experiment.outputs.items():
            if name in (*self.picked, *self.request.unknowns):
                closed = {mean: self.potential.evaluate(mean) for mean in output.atoms(FreshMean)}
                if output == FreshMean(MISTAKE) and isinstance(data, Mixture):  # one term serves both classes
                    centre, deviation = split_off(self.potential.envelope.args[0], s.G)
                    rate = Phi(-centre / deviation)
                    closed[output] = FreshMean(rate) if rate.has(s.y, s.in_class1) else rate
                outputs[name] = output.xreplace({mean: x for mean, x in closed.items() if not x.has(GaussianIntegral)})
        return outputs

    @cached_property
    def picked(self) -> Sequence[str]:
        """The outputs whose limits are stated: those asked for, or else the main ones and the user's own."""
        if self.request.outputs:
            return self.request.outputs
        setting = self.problem.setting
        data = setting.data
        if self.problem.has_unit_weights:
            main = ["q0", "rho", "bias", "error"]
        else:
            main = list(data.outputs())
            if self.problem.eigenvalue is None:
                main.append("excess")
            if setting.intercept:
                main.append("bias")
            standard = {*standard_outputs(setting), *data.later_outputs()}
            main += [name for name in self.request.model.outputs if name not in standard]
        return [name for name in main if self.request.model.outputs.get(name, sp.nan) not in (sp.nan, sp.oo)]

    def _smallest(self, outputs: Mapping[str, Expr]) -> tuple[SmallestSystem, Change]:
        """The smallest system for some outputs, in the unknowns that were asked for."""
        taken = self.request.names
        fresh = fresh_names(taken)

        def letter(name: str) -> str:
            return fresh(next((each for each in (name, *_SPARE_LETTERS) if each not in taken), name))

        request = self.request
        values = dict(request.values)
        if self.problem.setting.ridge_strength is not None:  # a closed form then has 1 - δ where δ < 1
            values |= self.phases.narrowed()
        system = smallest_system(request.reduced, self.potential, outputs, values, letter)
        if not request.unknowns:
            return system, Change(system.unknowns, {})
        every = {name: system.limit_of(output) for name, output in self.experiment.outputs.items()}
        change = change_to(request.unknowns, system.unknowns, every)
        return system.changed(change.old, change.unknowns), change

    @property
    def _has_means(self) -> bool:
        """Whether the model has the general derivation for a convex loss and penalty, in means over their proxes."""
        return self.experiment.fitter is Fitter.ANY_CONVEX and self.request.has_step("stationarity")

    def typed(self) -> TypedSystem | None:
        """The system in the grammar of model files, with every output."""
        request = self.request
        if self._has_means and (request.unknowns or (request.model.unknowns and self.potential.is_shared)):
            system, _ = self._smallest(self.experiment.outputs)
            typed = spelled_out(system, self.potential, fresh_names({*request.names, *map(str, system.unknowns)}))
            if typed is not None or request.unknowns:
                return typed
        return Stated(request).typed()

    def claims(self) -> list[Claim]:
        if self.experiment.transition is not None:
            return [self._of_a_transition()]
        model = self.request.model
        setting = self.problem.setting
        is_least_squares = all(loss.is_quadratic and not loss.joints for loss in setting.convex_losses.values())
        is_ridge_regression = is_least_squares and setting.has_ridge and isinstance(setting.data, Linear)
        is_proved = setting.data.has_true_weights or is_ridge_regression
        scalars = None
        if self._has_means:
            system, change = self._smallest(self._outputs)
            scalars = Scalars(self.problem, self.potential, system)
            limits = {name: scalars.written(system.outputs[name]) for name in self.picked if name in system.outputs}
        else:
            stated = Stated(self.request)
            limits = {
                name: stated.printed(stated.outputs[name], AS_RANDOM) for name in self.picked if name in stated.outputs
            }
        limits = {name: limit if model.outputs[name] is not sp.oo else sp.oo for name, limit in limits.items()}
        every = {name: self._limit(name, limit) for name, limit in limits.items() if model.outputs[name] is not sp.nan}
        shown = {name: each for name, each in every.items() if each is not None}
        beyond = [shown.pop(name) for name in list(shown) if is_proved and not self._is_covered(name)]

        conclusion = list(self._conclusion(list(shown.values()), scalars))
        used = formulas_in([*conclusion, *beyond])
        if scalars is not None:
            domains = {x.xreplace(AS_RANDOM): POSITIVE if x.is_positive else REAL for x in system.unknowns}
            kept_positive = [x for old, x in change.old.items() if old.is_positive and plain_sign(x) != 1]
            equations = [Shown(each, is_numbered=True) for each in scalars.equations]
            body = [
                *scalars.definitions(sp.Tuple(used, *scalars.equations)),
                *solving(domains, equations, kept_positive),
            ]
        else:
            body = list(stated.system(AS_RANDOM))
            body.insert(0, self.problem.variables(sp.Tuple(used, formulas_in(body))))
        parts = [self.problem.data(), *self.problem.estimator(), *body, *conclusion]

        later = [Claim(Standing.PROPOSITION, (_SAME, *each)) for each in self._other_phases()]
        main = model.main_phase
        if undefined := list(self.phases.definitions((self.phases.conditions(main) if main else None) or [])):
            later.append(Claim(Standing.DEFINITION, tuple(undefined)))
        if beyond:
            opening = say(
                "The theorem does not cover a test function that jumps or grows too fast. Its system predicts that"
            )
            later.insert(0, Claim(Standing.PREDICTION, (opening, *(replace(each, may_run_in=True) for each in beyond))))
        if not is_proved:
            parts.append(("This assumes that the features act like normal ones of the same mean and covariance.",))
        wide = {narrow: symbol for symbol, narrow in self.phases.narrowed().items()}
        parts = [rewritten(part, wide, in_words=True) for part in parts]
        everything = formulas_in([*parts, *(part for claim in later for part in claim.parts)])
        hypotheses = replace(self.phases, defined=set()).hypotheses(everything, self.request.asked)
        return [Claim(Standing.THEOREM if is_proved else Standing.PREDICTION, (hypotheses, *parts)), *later]

    def _is_covered(self, name: str) -> bool:
        if self.problem.has_unit_weights:
            return name != "support_fraction"
        return is_covered(self.problem, self.experiment.outputs[name])

    def _quantity(self, name: str, limits: Mapping[str, Expr]) -> Expr | None:
        """An output as a quantity of the fit, in a phase whose outputs are the `limits`."""
        if self.problem.has_unit_weights:
            quantity = of_an_svm(self.problem).get(name)
        else:
            quantity = of_the_fit(self.problem, self.experiment.outputs[name])
        if quantity is None or quantity.has(sp.nan, sp.zoo):
            return None
        has_zero_weights = 0 in (limits.get("q"), limits.get("q0"), limits.get("q_1"))
        if has_zero_weights and self.problem.given(limits.get("bias", sp.S.Zero)) == 0:
            return with_ties_halved(quantity)
        return quantity

    def _limit(self, name: str, limit: Expr) -> Shown | None:
        """The convergence of an output. One that is no quantity of the fit is a definition, if it was asked for."""
        quantity = self._quantity(name, self.request.model.outputs)
        if quantity is not None:
            return Shown(as_in_papers(k.Tends(quantity, limit)), output=name)
        if self.request.outputs and str(limit) != name:
            return Shown(as_in_papers(equation(Symbol(name), limit)), output=name)
        return None

    @property
    def _growth(self) -> Prose:
        ratio = k.Tends(k.Quotient(k.n, k.p), self.problem.given(s.delta))
        return say("as ", k.Tends(k.Both(k.n, k.p), sp.oo), " with ", ratio)

    def _conclusion(self, limits: list[Shown], scalars: Scalars | None) -> Iterator[Part]:
        setting = self.problem.setting
        if not setting.has_ridge and scalars is not None:
            yield say(
                "Assume that the minimiser is unique, with ",
                k.Quotient(Norm(k.w_hat) ** 2, k.p),
                " bounded in probability.",
            )
        if limits:
            yield say("Then, ", self._growth, ", in probability,")
            yield from limits
        if formulas_in(limits).has(k.new):
            yield say("where the index ", k.new, " marks an independent sample.")
        if scalars is not None and scalars.has_weight_law:
            test = k.Total(k.Of(k.psi, k.At(k.w_hat, k.j), k.At(k.w0, k.j)), k.j, k.p) / k.p
            general = k.Tends(test, Mean(k.Of(k.psi, k.W, k.W0)))
            opening = say("More generally, ") if limits else say("Then, ", self._growth, ", ")
            yield say(opening, general, " in probability for each ", k.psi, " that is pseudo-Lipschitz of order 2.")

    def _other_phases(self) -> Iterator[list[Part]]:
        for phase, (*before, last) in self.phases.others():
            limits = list(self._limits_in(phase))
            ending = say(", and ", listed(limits), " in probability") if limits else ()
            yield [*before, say(last, ending, ".")]

    def _limits_in(self, phase: Phase) -> Iterator[Basic]:
        """The limits of the picked outputs in a phase that has closed forms."""
        if phase.kind is not PhaseKind.CLOSED_FORM or self.request.model.handover_in(phase):
            return
        for name in self.picked:
            value = phase.outputs.get(name, sp.nan)
            # With zero weights, or the true ones, the outputs of the weights are known from the words alone.
            is_wanted = name in (self.request.outputs or (s.bias.name,)) and value is not sp.nan
            if is_wanted and (quantity := self._quantity(name, phase.outputs)) is not None:
                yield as_in_papers(k.Tends(quantity, self.problem.given(value)))

    def _of_a_transition(self) -> Claim:
        """The theorem of a model that is itself a threshold in the sample size."""
        model = self.request.model
        name = next(iter(self.experiment.measures))
        symbol = Symbol(name)
        parts: list[Part] = [self.problem.data()]
        if self.experiment.transition is Transition.SEPARABILITY:
            below, above = say("a hyperplane separates the two classes"), say("none does")
        else:
            parts += self.problem.estimator()
            below, above = say(k.Unequal(k.w_hat, 0)), say(k.Equal(k.w_hat, 0))
        parts += threshold(Threshold(self.problem, name, model), set(), is_numbered=True)
        parts.append(say(
            "Then, ", self._growth, ", with probability tending to 1, ", below, " if ", k.Below(s.delta, symbol),
            ", and ", above, " if ", k.Above(s.delta, symbol), ".",
        ))  # fmt: skip
        whole = replace(model, phases=(), parameters=self.problem.setting.parameters)
        hypotheses = Phases(whole, self.request.values).hypotheses(formulas_in(parts), self.request.asked)
        return Claim(Standing.THEOREM, (hypotheses, *parts))
