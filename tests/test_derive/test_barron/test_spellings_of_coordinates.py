"""Coordinates that are named and summed over in one target, and bars that look like a vector's norm."""

import pytest

from derive import InputError
from derive.barron.target import read_target


def test_a_named_coordinate_beside_a_sum_gives_the_norms_of_the_written_out_target(run):
    mixed = run("barron exp(-sum(x[i]^2))*cos(x1) --dimension 2 --digits 6")
    written_out = run("barron exp(-x1^2-x2^2)*cos(x1) --digits 6")
    norms = [
        [line.split()[:5] for line in each.out.splitlines() if line.startswith("Barron norm ")]
        for each in (mixed, written_out)
    ]
    assert mixed.status == 0
    assert norms[0] == norms[1] != []


@pytest.mark.parametrize("dimension", [3, "d"])
def test_bars_round_x_are_refused_in_several_dimensions(dimension):
    with pytest.raises(InputError, match="first coordinate alone"):
        read_target("exp(-|x|^2)", dimension)
    assert read_target("exp(-|x|^2)").dimension == 1
