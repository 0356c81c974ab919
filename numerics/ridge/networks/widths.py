"""`error_against_width`: an experiment on how a network's error falls as it gets more units.

A network approximates a target function on a box in d dimensions by polynomial(x) + Σ b·activation(a·x - t). Each term
of the sum is a unit, and their number is the width. The target is written as an integral of units against a measure,
and a "method" says how the units are chosen, as by independent or stratified draws from that measure. The error is the
distance from the target, in the L2 norm and in the sup norm. The experiment lets a user compare the methods with each
other and with the theoretical bounds.

For each method and each width, it builds networks from several seeds and averages their errors. The slope of log error
against log width estimates the rate, which theory puts at -1/2 for independent draws and at -1/2 - 1/d for stratified
ones. `Widths` holds the result, with the bounds, as a table, JSON or a plot.

A `Recipe` has the options for building one network. A network's `_measured` has its errors and its bounds as decimal
text.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from derive.errors import InputError
from derive.wording import counted
from numerics.results.display import Tabular
from numerics.results.figures import COLOURS
from numerics.results.giving_up import undecided_at_the_limit
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.plots import panels
from numerics.results.solution import JSON_VERSION, AsJson, Undecided
from numerics.ridge.networks.build import build, default_method
from numerics.ridge.networks.network import Network
from numerics.ridge.networks.recipe import OWNERS, Recipe, checked
from numerics.ridge.networks.record import written
from numerics.ridge.subject import Dimension, Function, read_subject
from numerics.support.arguments import whole_number
from numerics.support.decimals import mean_with_error
from numerics.support.progress import listening, with_progress
from numerics.support.time_limit import (
    check_deadline,
    clock_deadline,
    until,
)
from numerics.support.workers import running

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NETWORKS = 10_000

# An error below this share of the largest is only rounding, and says nothing about a rate.
_EXACT = 1e-13


class Width(NamedTuple):
    """The errors of one method at one width.

    `terms` is the width that was asked for, and `units` is the mean width of the networks that were built. `sup_error`
    is a mean over the seeds too, and `l2_error` is a root mean square with the standard error `l2_stderr`. Each bound
    is the least that applies, as text, or None if none does.
    """

    method: str
    terms: int
    units: float
    l2_error: float
    l2_stderr: float
    l2_bound: str | None
    sup_error: float
    sup_bound: str | None

    @classmethod
    def of(cls, nets: Sequence[Network]) -> "Width":
        """The averages over networks that differ only in their seeds."""
        first = nets[0]
        squares = np.array([net.l2_error**2 for net in nets])
        error = float(np.sqrt(squares.mean()))
        spread = 0.0
        if len(nets) > 1 and error:  # by the delta method, from the standard error of the mean square
            spread = float(np.std(squares, ddof=1) / np.sqrt(len(nets)) / (2 * error))
        units, sup = np.mean([(net.units, net.sup_error) for net in nets], axis=0).tolist()
        l2_bound, sup_bound = (least_bound(first, norm) for norm in ("l2", "sup"))
        # Each network's own error is known only to the digits that it was written with.
        if error:
            rounding = max(_last_digit(net._measured["l2_error"]) for net in nets)
        else:
            rounding = 0
        spread = max(spread, first.l2_stderr, rounding)
        return cls(first.method, first.terms, units, error, spread, l2_bound, sup, sup_bound)


def _last_digit(figure: str) -> float:
    """The value of one unit in the last digit of a written number."""
    return 10.0 ** int(Decimal(figure).as_tuple().exponent)


def least_bound(net: Network, norm: str) -> str | None:
    """The least of a network's bounds in the norm "l2" or "sup", as text, or None if it has none."""
    return min((size for name, size in net._measured["bounds"].items() if name.endswith(norm)), key=float, default=None)


@dataclass(frozen=True)
class Widths(AsJson, Tabular):
    """A `Width` in `rows` for each method and number of terms. If some are missing, `message` says why."""

    target: str
    activation: str
    seeds: int
    rows: tuple[Width, ...]
    message: str = ""

    def _of(self, method: str) -> list[Width]:
        return [row for row in self.rows if row.method == method]

    @property
    def slopes(self) -> dict[str, float | None]:
        """The slope of log L2 error against log units, by method. None for a single width or a negligible error."""
        found: dict[str, float | None] = {}
        for method in dict.fromkeys(row.method for row in self.rows):
            units, errors = np.array([(row.units, row.l2_error) for row in self._of(method)]).T
            has_slope = np.ptp(units) > 0 and units.min() > 0 and errors.min() > _EXACT * errors.max() > 0
            if has_slope:
                found[method] = float(np.polyfit(np.log(units), np.log(errors), 1)[0])
            else:
                found[method] = None
        return found

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        rows = []
        for row in self.rows:
            error, spread = mean_with_error(row.l2_error, row.l2_stderr, 1)
            rows.append(
                row._asdict() | {"l2_error": error, "l2_stderr": spread, "sup_error": written(row.sup_error, 2)}
            )
        slopes = {method: None if slope is None else f"{slope:.2f}" for method, slope in self.slopes.items()}
        about = {"target": self.target, "activation": self.activation, "seeds": self.seeds}
        return {"version": JSON_VERSION, **about, "rows": rows, "slopes": slopes, "message": self.message}

    def layout(self) -> TableLayout:
        """The printed table, with a row for each method and width."""
        saved = self.to_dict()
        rows = []
        for row in saved["rows"]:
            figures = (row["l2_bound"], row["sup_error"], row["sup_bound"], saved["slopes"][row["method"]])
            counts = Cell.words(row["method"]), Cell(str(row["terms"])), Cell(f"{row['units']:.1f}".removesuffix(".0"))
            error = Cell(row["l2_error"], stderr=row["l2_stderr"])
            missing = UNDEFINED._replace(text="none", latex="{--}")
            rows.append((*counts, error, *(Cell(figure) if figure else missing for figure in figures)))
        notes = (
            f"{self.activation} networks for {self.target}, over {counted(self.seeds, 'seed')}",
            "Errors are estimates from sampling. The slope is that of log L2 error against log units.",
            *filter(None, [self.message]),
        )
        headers = plain_headers("method", "terms", "units", "L2 error", "L2 bound", "sup error", "sup bound", "slope")
        return TableLayout(headers, tuple(rows), notes, keys=2, subject="network")

    def draw(self, axes: "Axes", with_slopes: bool = True) -> None:
        """Draw each method's L2 error against its units. A dotted line is the bound for the method of its colour."""
        for (method, slope), colour, marker in zip(self.slopes.items(), COLOURS, "os^Dv*", strict=False):
            figures = [(row.units, row.l2_error, row.l2_bound or "nan") for row in self._of(method)]
            units, errors, bounds = np.array(figures, float).T
            if with_slopes and slope is not None:
                label = f"{method}, slope ${slope:.2f}$"
            else:
                label = method
            axes.loglog(units, np.maximum(errors, 1e-17), marker=marker, markersize=3, color=colour, label=label)
            if np.isfinite(bounds).any():
                axes.loglog(units, bounds, ":", color=colour, label=f"{method}, bound" if with_slopes else None)
        widths = sorted(row.terms for row in max(map(self._of, self.slopes), key=len))
        widths = widths[:: len(widths) // 7 + 1]  # at most seven ticks
        axes.set_xticks(widths, list(map(str, widths)))
        axes.set_xticks([], minor=True)
        axes.set_xlabel("units $m$")

    def plot(self, path: str | PathLike[str]) -> None:
        """Save the L2 errors and their bounds, on logarithmic axes."""
        with panels(path, 1, 4.5, 3) as (axes,):
            self.draw(axes)
            axes.set_ylabel("$L^2$ error")
            _, labels = axes.get_legend_handles_labels()
            if len(labels) == 1:
                axes.legend()


def error_against_width(
    function: Function | Callable[..., Any],
    terms: Iterable[int] = (16, 64, 256),
    methods: Iterable[str] | str | None = None,
    seeds: int = 5,
    *,
    activation: str = "relu",
    seed: int = 0,
    dimension: Dimension = None,
    domain: Any = None,
    on_cube: bool = False,
    timeout: float | None = None,
    **options: Any,
) -> Widths:
    """Build networks of several widths by several methods, and fit the rates at which their errors fall.

    Args:
        function: A target, as `network` takes it.
        terms: The widths.
        methods: One or more of `network`'s.
        seeds: How many networks of each kind.
        activation: As for `network`.
        seed: The first seed.
        dimension: As for `network`.
        domain: As for `network`.
        on_cube: As for `network`.
        timeout: Seconds after which the remaining rows are left out.
        options: `network`'s sparsity, steepness, cells, rounded and polish. Each goes to the method that it belongs to.

    Returns:
        `Widths`.

    Raises:
        InputError: As for `network`.
        Undecided: The time ran out before the first row was done.

    >>> round(error_against_width("x^3", [64, 1024], "stratified", seeds=3).slopes["stratified"] * 2) / 2
    -1.5
    """
    with running(timeout), undecided_at_the_limit():
        deadline = clock_deadline()
        subject = read_subject(function, dimension, domain, on_cube)
    seeds = whole_number("seeds", seeds, 1, MAX_NETWORKS)
    default = default_method(subject, options.get("sparsity"), bool(options.get("polish")))
    if isinstance(methods, str | None):
        methods = [methods or default]
    chosen = list(dict.fromkeys(methods))
    recipes = []
    for method, width in product(chosen, dict.fromkeys(terms)):
        # `OWNERS` names the one method that takes an option. An option for another of the chosen methods is left out.
        other_methods = set(chosen) - {method}
        own = {name: value for name, value in options.items() if OWNERS.get(name) not in other_methods}
        recipes.append(checked(Recipe(subject, activation, width, method, seed, **own)))
    if not 0 < len(recipes) * seeds <= MAX_NETWORKS:
        raise InputError(f"that asks for {len(recipes) * seeds:,} networks; ask for 1 to {MAX_NETWORKS:,}")
    nets = []
    rows = list[Width]()
    message = ""
    try:
        for recipe, number in with_progress("networks", list(product(recipes, range(seeds)))):
            with until(deadline), undecided_at_the_limit(), listening(None):  # hides the progress within one network
                nets.append(build(recipe._replace(seed=recipe.seed + number)))
                row = Width.of(nets) if len(nets) == seeds else None
                check_deadline()  # a bound is left out if its norm ran out of time
            if row is not None:
                rows.append(row)
                nets = []
    except Undecided as reason:
        if not rows:
            raise
        message = f"only {len(rows)} of {len(recipes)} rows were finished, since {reason}"
    rows.sort(key=lambda row: (chosen.index(row.method), row.terms))
    return Widths(str(subject), activation, seeds, tuple(rows), message)
