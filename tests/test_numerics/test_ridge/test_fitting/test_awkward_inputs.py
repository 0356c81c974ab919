"""Inputs on which a map, or an early end of the path, could lose a signal that simpler methods find."""

import numpy as np
import pytest

import numerics


def profit(generator, rows):
    revenue = generator.lognormal(3, 1, rows)
    cost = revenue * generator.uniform(0.7, 1.1, rows)
    return np.column_stack([revenue, cost]), revenue - cost


def skewed_interaction(generator, rows):
    size = np.minimum(generator.lognormal(0, 1.2, rows), 20)
    sign = generator.choice([-1.0, 1.0], rows)
    return np.column_stack([size, sign]), size * sign


def code_for_unknown(generator, rows):
    age = generator.uniform(20, 70, rows)
    is_unknown = generator.random(rows) < 0.4
    return np.where(is_unknown, 99999, age)[:, None], np.where(is_unknown, 0, (age - 45) / 5)


def mostly_a_code(generator, rows):
    days = generator.uniform(0, 20, rows)
    is_never = generator.random(rows) < 0.88
    return np.where(is_never, 9999, days)[:, None], np.where(is_never, 0, days - 10)


def code_in_an_interaction(generator, rows):
    age = generator.uniform(20, 80, rows)
    treatment = generator.choice([-1.0, 1.0], rows)
    is_unknown = generator.random(rows) < 0.3
    points = np.column_stack([np.where(is_unknown, 9999, age), treatment])
    return points, np.where(is_unknown, 0, (age - 50) / 10 * treatment)


def code_among_few_levels(generator, rows):
    group = generator.choice([1, 2, 999], rows, p=[0.35, 0.35, 0.3])
    dose = generator.uniform(-1, 1, rows)
    return np.column_stack([group, dose]), dose * np.select([group == 1, group == 2], [3, -3], 0)


def code_beside_two_levels(generator, rows):
    treated = generator.choice([0, 1, 9], rows, p=[0.4, 0.4, 0.2])
    dose = generator.uniform(0, 10, rows)
    return np.column_stack([treated, dose]), np.where(treated == 1, dose - 5, 0)


def code_beside_true_zeros(generator, rows):
    income = generator.lognormal(10, 0.5, rows).round()
    kind = generator.choice(3, rows, p=[0.86, 0.08, 0.06])
    return np.choose(kind, [income, 0, -1])[:, None], np.choose(kind, [np.minimum(income, 60000) / 10000, 0, 2.4])


def two_codes_in_an_interaction(generator, rows):
    age = generator.uniform(18, 80, rows)
    dose = generator.uniform(-1, 1, rows)
    kind = generator.choice(3, rows, p=[0.8, 0.1, 0.1])
    return np.column_stack([np.choose(kind, [age, 998, 999]), dose]), dose * np.choose(kind, [(age - 50) / 15, 2, -2])


def two_rare_codes(generator, rows):
    x = generator.uniform(0, 100, rows)
    kind = generator.choice(3, rows, p=[0.97, 0.015, 0.015])
    return np.choose(kind, [x, 998, 999])[:, None], np.choose(kind, [x / 50, -4, 4])


def code_beyond_a_long_tail(generator, rows):
    size = np.minimum(generator.lognormal(3, 0.7, rows), 170)
    is_unknown = generator.random(rows) < 0.03
    return np.where(is_unknown, 99999, size)[:, None], np.where(is_unknown, 2.5, size / 10)


def rare_codes_below_a_long_tail(generator, rows):
    size = generator.normal(size=rows)
    kind = generator.choice(3, rows, p=[0.97, 0.015, 0.015])
    return np.choose(kind, [np.exp(8 + size), -9, -8])[:, None], np.choose(kind, [size, 3, -3])


def rare_flag_with_a_code(generator, rows):
    flag = generator.choice([0, 1, 999], rows, p=[0.955, 0.015, 0.03])
    return flag[:, None], 5.0 * (flag == 1)


def code_just_below_the_range(generator, rows):
    amount = generator.uniform(0, 1000, rows)
    is_unknown = generator.random(rows) < 0.2
    return np.where(is_unknown, -1, amount)[:, None], np.where(is_unknown, 3, amount / 500)


def small_difference(generator, rows):
    before = generator.normal(80, 15, rows)
    after = 0.98 * before + generator.normal(0, 0.2, rows)
    return np.column_stack([before, after]), before - after


def two_scales(generator, rows):
    x = generator.random(rows) * generator.choice([1, 1000], rows)
    return x[:, None], np.sin(5 * np.minimum(x, 1))


@pytest.mark.parametrize(
    ("draw", "rows", "noise", "seed"),
    [
        (profit, 600, 0.3, 0),
        (profit, 600, 0.3, 2),
        (profit, 600, 0.3, 3),
        (skewed_interaction, 1000, 0.3, 2),
        (code_for_unknown, 600, 0.3, 1),
        (mostly_a_code, 600, 0.3, 0),
        (code_in_an_interaction, 600, 0.3, 0),
        (code_among_few_levels, 1000, 0.3, 0),
        (code_beside_two_levels, 600, 0.2, 0),
        (code_beside_true_zeros, 1000, 0.1, 0),
        (two_codes_in_an_interaction, 1500, 0.1, 0),
        (two_rare_codes, 3000, 0.1, 0),
        (code_beyond_a_long_tail, 1000, 0.2, 0),
        (rare_codes_below_a_long_tail, 3000, 0.2, 0),
        (rare_flag_with_a_code, 3000, 0.2, 0),
        (code_just_below_the_range, 500, 0.1, 0),
        (small_difference, 300, 0.02, 1),
        (two_scales, 600, 0.1, 0),
    ],
)
def test_the_signal_is_found_to_within_the_noise(draw, rows, noise, seed):
    generator = np.random.default_rng(seed)
    points, truth = draw(generator, rows)
    fitted = numerics.NetworkRegressor().fit(points, truth + noise * generator.normal(size=rows))
    new, truth = draw(generator, 5000)
    is_within = (new <= points.max(axis=0)).all(axis=1)
    assert np.mean((fitted.predict(new[is_within]) - truth[is_within]) ** 2) < noise**2


@pytest.mark.parametrize("seed", range(3))
def test_one_typo_does_not_hide_the_difference_of_two_inputs(seed):
    generator = np.random.default_rng(seed)
    before = generator.normal(50, 10, 500)
    change = generator.normal(size=500)
    points = np.column_stack([before, before + change])
    mistyped = points.copy()
    mistyped[7, 0] = 9999
    fitted = numerics.NetworkRegressor().fit(mistyped, change + 0.1 * generator.normal(size=500))
    assert np.mean((fitted.predict(points) - change) ** 2) < 0.01
    assert any("lone far value: 1 row" in note for note in fitted.network_.notes)


def test_a_common_code_is_no_lone_value_though_its_rows_are_equal():
    generator = np.random.default_rng(0)
    age = np.where(generator.random(1000) < 0.2, 999, generator.integers(18, 91, 1000))
    risk = np.where(age == 999, 0.1, (age - 17) / 75)
    fitted = numerics.NetworkClassifier().fit(age[:, None], generator.random(1000) < risk)
    assert fitted.predict_proba([[999]])[0, 1] < 0.3  # and not the 0.97 of the oldest
    assert not any("lone far value" in note for note in fitted.network_.notes)


def test_a_far_row_that_has_much_of_the_weight_keeps_it():
    x = np.append(np.arange(100.0), 9999)
    y = np.append(x[:100] / 50, -5) + 0.05 * np.random.default_rng(0).normal(size=101)
    fitted = numerics.NetworkRegressor().fit(x[:, None], y, sample_weight=np.append(np.ones(100), 30))
    assert not any("lone far value" in note for note in fitted.network_.notes)


def test_the_variance_is_that_of_the_rows_that_have_weight():
    generator = np.random.default_rng(0)
    points = generator.normal(size=(200, 2))
    y = np.sin(2 * points[:, 1]) + 0.1 * generator.normal(size=200)
    points[0, 0] = 999
    y[0] = 3
    network = numerics.NetworkRegressor().fit(points, y).network_
    assert any("lone far value: 1 row" in note for note in network.notes)
    assert network.variance == pytest.approx(y[1:].var())


def test_a_fold_may_hold_out_nothing_but_a_far_row():
    points = np.random.default_rng(0).random((200, 2))
    points[0, 1] = 999
    fitted = numerics.NetworkRegressor(cv=[(np.arange(1, 200), np.array([0]))]).fit(points, points[:, 0])
    assert np.isfinite(fitted.predict(points)).all()
