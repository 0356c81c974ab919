"""The one potential: its gradients, and the equations that it gives for one score and for K."""

import doctest

import pytest
import sympy as sp

from derive.calculus.channel import CURVATURE, GAIN, SLOPE
from derive.calculus.laws import STANDARD_NORMAL
from derive.calculus.matrices import IDENTITY, Trace, Transposed, matrix, pulled_back, symmetric_matrix
from derive.denoisers.blocks import Ridge, SmoothLoss
from derive.denoisers.denoiser import BLOCKS, NUMBERS, DenoiserSide, PosteriorMean, Proximal
from derive.designs.gaussian import GaussianDesign
from derive.formulas.special import Phi
from derive.limits import free_energy
from derive.limits.fixed_point import state_equations
from derive.limits.free_energy import FreeEnergy, MatrixSampleMean, MatrixWeightMean, PotentialTerm
from derive.limits.potential import potential_of
from derive.posterior.equations import BayesEquations
from derive.posterior.models import likelihood_in
from derive.posterior.notation import SampleEntropy, SampleInformation, WeightError, WeightInformation
from derive.posterior.priors import Prior
from derive.problems import symbols as s
from derive.problems.linear import Linear
from derive.problems.mixture import Mixture
from derive.problems.notation import SampleMean, WeightMean
from derive.problems.setting import Setting
from derive.problems.teacher import Teacher

T = Transposed
A, B, X = map(matrix, "ABX")
label, bias, signal, force = map(matrix, ("e_k", "bias", "mu", "g"))
bend, gram = map(symmetric_matrix, ("L", "Gamma"))
ridge = sp.Symbol("lambda", positive=True)


def in_entries(formula, values):
    if formula in values:
        return values[formula]
    if formula.is_Atom:
        return formula
    parts = [in_entries(part, values) for part in formula.args]
    if isinstance(formula, T):
        return parts[0].T
    if isinstance(formula, Trace):
        return parts[0].trace()
    if formula.is_Pow:
        return parts[0] ** parts[1]
    result = parts[0]
    for part in parts[1:]:
        result = result + part if formula.is_Add else result * part
    return result


@pytest.mark.parametrize("inside", [A * X * B * T(X), 3 * T(X) * A + X**2, A * (B + X) ** -1, B * X**-2 * A])
def test_a_matrix_gradient_is_that_of_the_entries(inside):
    entries = sp.Matrix(2, 2, sp.symbols("x:4"))
    values = {A: sp.Matrix([[1, 2], [-3, 5]]), B: sp.Matrix([[7, 1], [4, -2]]), X: entries}
    point = dict(zip(entries, (2, -1, 3, 5), strict=True))
    function = in_entries(Trace(inside), values)
    gradient = in_entries(pulled_back(sp.S.One, Trace(inside), X), values | {X: entries.subs(point)})
    assert gradient == entries.applyfunc(function.diff).subs(point)


def classes(eigenvalue):
    design = GaussianDesign.of_matrices(eigenvalue)
    scores = design.sample_argument(design.m * label + bias, s.sigma**2)
    samples = PotentialTerm(SmoothLoss(force=force, bend=bend), scores, {label, force, bend}, s.delta)
    weights = PotentialTerm(
        Ridge(strength=ridge, signal=signal, gram=gram), design.weight_argument(signal), {signal, s.Lambda}
    )
    return FreeEnergy(design, samples, weights)


def test_blocks_give_the_equations_of_k_classes():
    """Those of Loureiro, Sicuro, Gerbelot, Pacco, Krzakala and Zdeborová (2021), for a ridge penalty."""
    energy = classes(sp.S.One)
    m, m_hat = energy.design.m, energy.design.m_hat
    _, _, q, V, q_hat, V_hat = energy.design.overlaps[0]
    resolvent = (ridge * IDENTITY + V_hat) ** -1
    assert {name: energy.worked_out(update) for name, update in energy.equations().items()} == {
        V: resolvent,
        m: resolvent * m_hat * gram,
        q: resolvent * (m_hat * gram * T(m_hat) + q_hat) * resolvent,
        m_hat: s.delta * MatrixSampleMean(force * T(label)),
        q_hat: s.delta * s.sigma**2 * MatrixSampleMean(force * T(force)),
        V_hat: s.delta * s.sigma**2 * MatrixSampleMean(bend * (IDENTITY + s.sigma**2 * V * bend) ** -1),
    }


def test_an_eigenvalue_stays_inside_the_means_over_features():
    energy = classes(s.Lambda)
    m_hat = energy.design.m_hat
    _, _, q, V, q_hat, V_hat = energy.design.overlaps[0]
    resolvent = (ridge * IDENTITY + s.Lambda * V_hat) ** -1
    square = resolvent * (m_hat * gram * T(m_hat) + s.Lambda * q_hat) * resolvent
    assert energy.worked_out(energy.update(V)) == MatrixWeightMean(s.Lambda * resolvent)
    assert energy.worked_out(energy.update(q)) == MatrixWeightMean(s.Lambda * square)


SCALAR_EQUATIONS = {
    s.m: WeightMean(s.w * s.w0),
    s.q: WeightMean(s.Lambda * s.w**2),
    s.V: WeightMean(GAIN) / s.V_hat,
    s.m_hat: -s.delta * SampleMean(SLOPE),
    s.q_hat: s.delta * s.sigma**2 * SampleMean(SLOPE**2),
    s.V_hat: s.delta * s.sigma**2 * SampleMean(CURVATURE),
}


def test_one_score_gives_the_scalar_equations():
    numbers = {label: sp.S.One, signal: s.w0, **dict(zip(BLOCKS, NUMBERS, strict=True))}
    numbers[BLOCKS.response] = GAIN / (s.Lambda * s.V_hat)
    weights = PotentialTerm(Proximal(side=DenoiserSide.WEIGHTS), None, {s.w0, s.Lambda})
    found = {}
    for name, update in classes(s.Lambda).equations().items():
        update = update.replace(T, lambda vector: vector).xreplace(numbers)
        found[name.name] = update.replace(MatrixSampleMean, SampleMean).replace(MatrixWeightMean, weights.mean)
    assert found == {name.name: update for name, update in SCALAR_EQUATIONS.items()}
    assert state_equations(potential_of(Setting(s.t**2, s.w**2, Mixture()))).updates == SCALAR_EQUATIONS


@pytest.mark.parametrize("data", [Mixture(), Linear(noise=STANDARD_NORMAL), Teacher(link=Phi(s.u))])
def test_the_min_max_theorem_arrives_at_the_potential_of_the_design(data):
    potential = potential_of(Setting(s.t**2, s.w**2, data))
    assert sp.expand(potential.whole) == sp.expand(potential.reduction.limit)


@pytest.mark.parametrize("is_block", [False, True])
def test_posterior_means_have_the_equations_of_proxes(is_block):
    design = GaussianDesign.of_matrices(s.Lambda) if is_block else GaussianDesign(s.m, s.m_hat, s.SHARED)
    own_label, own_signal = (label, signal) if is_block else (s.y, s.w0)

    def equations(kind):
        samples = kind(side=DenoiserSide.SAMPLES, is_block=is_block)
        weights = kind(side=DenoiserSide.WEIGHTS, is_block=is_block)
        return FreeEnergy(
            design,
            PotentialTerm(samples, design.sample_argument(design.m * own_label), {own_label}, s.delta),
            PotentialTerm(weights, design.weight_argument(own_signal), {own_signal, s.Lambda}),
        ).equations()

    response = {WeightMean(GAIN): s.V_hat * WeightMean(s.Lambda * NUMBERS.response)}
    assert equations(PosteriorMean) == {name: x.xreplace(response) for name, x in equations(Proximal).items()}


@pytest.mark.parametrize("unobserved", [sp.S.Zero, sp.Rational(1, 3)])
def test_under_the_true_laws_six_equations_are_two(unobserved):
    """Those of Barbier, Krzakala, Macris, Miolane and Zdeborová (2019), with their free energy."""
    data = Teacher(link=Phi(s.u), unobserved=unobserved)
    bayes = BayesEquations(data, likelihood_in(data), Prior(data.covariates))
    noise = 1 / (s.q_hat * s.Lambda)
    rest = s.V + unobserved
    error = WeightMean(s.Lambda * WeightError(noise))
    assert bayes.update(s.V) == error
    assert bayes.update(s.m) == bayes.update(s.q) == WeightMean(s.Lambda * s.w0**2) - error
    for multiplier in (s.q_hat, s.V_hat, s.m_hat):
        assert sp.cancel(bayes.update(multiplier).xreplace({s.rho0: s.q + rest})) == s.delta * SampleInformation(rest)
    assert bayes.potential == WeightMean(WeightInformation(noise)) + s.delta * SampleEntropy(rest) - s.q_hat * s.V / 2


def test_the_example_in_the_docstring_runs():
    failed, attempted = doctest.testmod(free_energy)
    assert attempted
    assert not failed
