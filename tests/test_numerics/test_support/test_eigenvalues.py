import numpy as np
import pytest

from numerics.support.eigenvalues import spectrum_along


@pytest.mark.parametrize("size", [2, 3, 40, 150])
def test_the_spectrum_gives_the_matrixs_quadratic_forms(size):
    generator = np.random.default_rng(size)
    root = generator.standard_normal((size, size // 2))  # so that many eigenvalues are 0
    matrix = root @ root.T
    vector = generator.standard_normal(size)
    values, components = spectrum_along(matrix, vector)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix), atol=1e-11)
    for shift in (0.01, 1, 100):
        expected = vector @ np.linalg.solve(matrix + shift * np.eye(size), vector)
        assert np.sum(components**2 / (values + shift)) == pytest.approx(expected, rel=1e-9)
