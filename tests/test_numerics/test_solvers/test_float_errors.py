"""The estimated errors of float64 cover the true ones, and scattered points are reached from their neighbours."""

import numpy as np
import pytest
from mpmath import mpf

import derive
import numerics
from numerics.compiler.emission import compile_graph
from numerics.compiler.graph import Graph
from numerics.compiler.numpy_backend import PRIMITIVES
from numerics.solvers import continuation, polishing
from numerics.solvers.float_solver import solve_batch
from numerics.solvers.grid import batch_of
from numerics.solvers.neighbours import several_near
from numerics.support.values import as_values

RANGES = {"delta": (1e-2, 1e3), "mu": (0.05, 5), "sigma": (0.3, 10), "pi1": (0.02, 0.98), "tau": (1e-3, 1e6)}


def scattered(count):
    generator = np.random.default_rng(3)
    return {name: np.exp(generator.uniform(*np.log(ends), count)) for name, ends in RANGES.items()}


def test_the_largest_estimates_cover_the_true_errors_with_and_without_residuals_from_balls(monkeypatch):
    model = derive.load("soft-svm")
    points = scattered(3000)
    values = [as_values(column) for column in points.values()]
    batch = batch_of([each.rounded for each in values], (3000,))
    with np.errstate(all="ignore"):
        answers = solve_batch(model, batch)
        relative = np.nan_to_num(answers.errors / np.abs(answers.values), posinf=0).max(axis=0)
    worst = np.sort(np.argsort(np.where(answers.phases == 0, relative, 0))[-60::4])
    residues = np.array([each.residues(worst) for each in values])
    unfinished = polishing.Unfinished(batch[worst], residues, answers.phases[worst], answers.coordinates[:, worst])
    monkeypatch.setattr(polishing, "_settle", lambda *_: None)  # which would put everything on balls
    mended = polishing.polish(model, unfinished)
    assert mended.accurate(10).sum() > answers.accurate(10, worst).sum()
    for place, index in enumerate(worst):
        exact = numerics.solve(model, {name: column[index] for name, column in points.items()}, digits=30)
        for found, column in ((answers, index), (mended, place)):
            for name, value, error in zip(model.outputs, found.values[:, column], found.errors[:, column], strict=True):
                assert not abs(mpf(value) - exact[name]) > error + 1e-300


def test_scattered_points_need_no_path_from_easy_parameters(monkeypatch):
    followed = []
    track = continuation.track

    def counted(stepper, start, end, root, strides):
        followed.append(root.shape[1])
        return track(stepper, start, end, root, strides)

    monkeypatch.setattr(continuation, "track", counted)
    assert (numerics.sweep("soft-svm", scattered(5000)).status == "solved").all()
    assert max(followed, default=0) < 10


@pytest.mark.parametrize("count", [1, 3, 500])
def test_several_neighbours_differ_and_include_the_nearest(count):
    parameters = np.exp(np.random.default_rng(0).normal(size=(2, 80)))
    found = several_near(list(parameters), np.arange(20), np.arange(20, 80), count)
    distances = np.linalg.norm(np.log(parameters[:, :20, None] / parameters[:, None, 20:]), axis=0)
    for row, nearest in zip(found.tolist(), 20 + distances.argmin(axis=1), strict=True):
        assert nearest in row and len(set(row)) == min(count, 60)


def test_arithmetic_in_place_changes_no_input_and_no_value_that_is_still_needed():
    graph = Graph()
    x, y = graph.input(), graph.input()
    total = graph.add(x, y)
    marked = graph.apply("clamp", total)  # the same array as the total
    product = graph.multiply(total, y)
    difference = graph.subtract(graph.divide(graph.add(product, x), y), marked)
    outputs = [product, graph.add(difference, difference)]
    program = compile_graph(graph, [x, y], outputs, PRIMITIVES, in_place=True)
    a = np.array([1.0, 2.0])
    for b in (np.array([4.0, 8.0]), np.float64(4)):
        assert np.array_equal(program(a, b), [(a + b) * b, 2 * a / b])
    assert "/=" in program.__doc__ and a.tolist() == [1, 2]
