"""`error_against_width`: how the error falls as a network gets more units."""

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
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.plots import panels
from numerics.results.solution import JSON_VERSION, AsJson
from numerics.ridge.networks.build import build, default_method
from numerics.ridge.networks.network import Network
from numerics.ridge.networks.recipe import OWNERS, Recipe, checked
from numerics.ridge.networks.record import written
from numerics.ridge.subject import Dimension, Function, read_subject
from numerics.support.arguments import whole_number
from numerics.support.decimals import mean_with_error
from numerics.support.progress import listening, with_progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NETWORKS = 10_000

_EXACT = 1e-13


class Width(NamedTuple):
    """Over the seeds: the mean `units` and sup error, and the root mean square L2 error. A bound may be None."""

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
        first, squares = nets[0], np.array([net.l2_error**2 for net in nets])
        error = float(np.sqrt(squares.mean()))
        spread = float(np.std(squares, ddof=1) / np.sqrt(len(nets)) / (2 * error)) if len(nets) > 1 and error else 0.0
        units, sup = np.mean([(net.units, net.sup_error) for net in nets], axis=0).tolist()
        l2_bound, sup_bound = (least_bound(first, norm) for norm in ("l2", "sup"))
        # Each network's own error is known only to the digits that it was written with.
        rounding = (
            max(10.0 ** int(Decimal(net._measured["l2_error"]).as_tuple().exponent) for net in nets) if error else 0
        )
        spread = max(spread, first.l2_stderr, rounding)
        return cls(first.method, first.terms, units, error, spread, l2_bound, sup, sup_bound)


def least_bound(net: Network, norm: str) -> str | None:
    return min((size for name, size in net._measured["bounds"].items() if name.endswith(norm)), key=float, default=None)


@dataclass(frozen=True)
class Widths(AsJson, Tabular):
    """A `Width` in `rows` for each method and number of terms."""

    target: str
    activation: str
    seeds: int
    rows: tuple[Width, ...]

    def _of(self, method: str) -> list[Width]:
        return [row for row in self.rows if row.method == method]

    @property
    def slopes(self) -> dict[str, float | None]:
        """By method, that of log L2 error against log units. None if there is one width, or the error is rounding."""
        found: dict[str, float | None] = {}
        for method in dict.fromkeys(row.method for row in self.rows):
            units, errors = np.array([(row.units, row.l2_error) for row in self._of(method)]).T
            has_slope = np.ptp(units) > 0 and units.min() > 0 and errors.min() > _EXACT * errors.max() > 0
            found[method] = float(np.polyfit(np.log(units), np.log(errors), 1)[0]) if has_slope else None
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
        return {"version": JSON_VERSION, **about, "rows": rows, "slopes": slopes}

    def layout(self) -> TableLayout:
        saved, rows = self.to_dict(), []
        for row in saved["rows"]:
            figures = (row["l2_bound"], row["sup_error"], row["sup_bound"], saved["slopes"][row["method"]])
            counts = Cell.words(row["method"]), Cell(str(row["terms"])), Cell(f"{row['units']:.1f}".removesuffix(".0"))
            error = Cell(row["l2_error"], stderr=row["l2_stderr"])
            rows.append(
                (*counts, error, *(Cell(x) if x else UNDEFINED._replace(text="none", latex="{--}") for x in figures))
            )
        notes = (
            f"{self.activation} networks for {self.target}, over {counted(self.seeds, 'seed')}",
            "Errors are estimates from sampling. The slope is that of log L2 error against log units.",
        )
        headers = plain_headers("method", "terms", "units", "L2 error", "L2 bound", "sup error", "sup bound", "slope")
        return TableLayout(headers, tuple(rows), notes, keys=2, subject="network")

    def draw(self, axes: "Axes", with_slopes: bool = True) -> None:
        """A dotted line is the bound for the method of its colour."""
        for (method, slope), colour, marker in zip(self.slopes.items(), COLOURS, "os^Dv*", strict=False):
            units, errors, bounds = np.array(
                [(x.units, x.l2_error, x.l2_bound or "nan") for x in self._of(method)], float
            ).T
            label = f"{method}, slope ${slope:.2f}$" if with_slopes and slope is not None else method
            axes.loglog(units, np.maximum(errors, 1e-17), marker=marker, markersize=3, color=colour, label=label)
            if np.isfinite(bounds).any():
                axes.loglog(units, bounds, ":", color=colour, label=f"{method}, bound" if with_slopes else None)
        widths = sorted(row.terms for row in max(map(self._of, self.slopes), key=len))
        widths = widths[:: len(widths) // 7 + 1]
        axes.set_xticks(widths, list(map(str, widths)))
        axes.set_xticks([], minor=True)
        axes.set_xlabel("units $m$")

    def plot(self, path: str | PathLike[str]) -> None:
        """Save the L2 errors and their bounds, on logarithmic axes."""
        with panels(path, 1, 4.5, 3) as (axes,):
            self.draw(axes)
            axes.set_ylabel("$L^2$ error")
            if len(axes.get_legend_handles_labels()[1]) == 1:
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
        options: `network`'s sparsity, steepness, cells, rounded and polish. Each goes to the method that it belongs to.

    Returns:
        `Widths`.

    Raises:
        InputError: As for `network`.

    >>> round(error_against_width("x^3", [64, 1024], "stratified", seeds=3).slopes["stratified"] * 2) / 2
    -1.5
    """
    subject, seeds = read_subject(function, dimension, domain, on_cube), whole_number("seeds", seeds, 1, MAX_NETWORKS)
    default = default_method(subject, options.get("sparsity"), bool(options.get("polish")))
    chosen = list(dict.fromkeys([methods or default] if isinstance(methods, str | None) else methods))
    recipes = []
    for method, width in product(chosen, dict.fromkeys(terms)):
        own = {name: x for name, x in options.items() if OWNERS.get(name) not in set(chosen) - {method}}
        recipes.append(checked(Recipe(subject, activation, width, method, seed, **own)))
    if not 0 < len(recipes) * seeds <= MAX_NETWORKS:
        raise InputError(f"that asks for {len(recipes) * seeds:,} networks; ask for 1 to {MAX_NETWORKS:,}")
    nets, rows = [], list[Width]()
    for recipe, number in with_progress("networks", list(product(recipes, range(seeds)))):
        with listening(None):
            nets.append(build(recipe._replace(seed=recipe.seed + number)))
            if len(nets) == seeds:
                nets, rows = [], [*rows, Width.of(nets)]
    return Widths(
        str(subject), activation, seeds, tuple(sorted(rows, key=lambda row: (chosen.index(row.method), row.terms)))
    )
