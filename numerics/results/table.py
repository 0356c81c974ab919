"""`Table`, one model's results at many points, and `Comparison`, several models' tables on one grid.

A model gives outputs, such as an estimator's limiting test error, as functions of parameters, such as the samples per
feature. A point is a value for each parameter, and makes one row. Besides the outputs, a row has a `status` (solved, no
solution or undecided) and a `phase`, the name of its regime, such as "separable". A researcher uses these classes to
get the numbers into NumPy, a figure or a paper, and to check them against simulated fits to finite data.

`numerics.sweep` and `numerics.tabulate` return them. This module holds their public methods: reading a column,
simulating, plotting and exporting. The values are stored in `rows.py`. They are written out by `sweep_export.py`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from mpmath import mp
from numpy.typing import NDArray

from numerics.results.arrangement import Style, chosen_columns
from numerics.results.columns import Columns
from numerics.results.display import MOST_ROWS, in_a_notebook
from numerics.results.layout import TableLayout
from numerics.results.macros import macros
from numerics.results.solution import as_unknown_key, look_up
from numerics.results.sweep_export import export
from numerics.results.sweep_layout import SweepLayout
from numerics.support.workers import running

if TYPE_CHECKING:
    import pandas


class _Exports:
    """What a `Table` and a `Comparison` can be written as."""

    def _comparison(self) -> Comparison:
        """This result as a `Comparison`. A single table is a comparison of one model."""
        raise NotImplementedError

    def _with_columns(self, *choices: Sequence[str] | str | None) -> Comparison:
        """The tables with all the chosen columns. A formula that is not yet a column is solved for now."""
        comparison = self._comparison()
        models = [table.model for table in comparison.tables]
        texts = []
        for choice in choices:
            if choice is not None:
                texts += chosen_columns(models, choice)
        return replace(comparison, tables=tuple(table._with_formulas(texts) for table in comparison.tables))

    def _written(self, format: str, style: Style) -> str:
        return "".join(self._pieces(format, style))

    def _pieces(self, format: str, style: Style, most_rows: int | None = None) -> Iterator[str]:
        """The text of an export in pieces, cut to its first `most_rows` rows if that is given."""
        return export(self._with_columns(style.columns), format, style, most_rows)

    def to_latex(self, **style: Any) -> str:
        r"""A booktabs table that fits the page, ready for `\input`. With a caption it is wrapped in a float.

        Args:
            columns: Outputs, formulas such as "diff(error, delta)", "phase" or "status", as a list or with commas.
            pivot: A parameter whose values are spread across the columns.
            digits: Significant digits: 6 by default.
            decimals: Decimal places instead.
            caption: Plain text.
            label: A LaTeX label.
            bold: "min" or "max" sets the best values in bold; or for some columns, "min:error,max:rho".
            headers: Your own, by the name of a column, a parameter or a model.
            math: Whether the caption and the headers have mathematics between dollar signs.
            table_width: What it is split to fit, such as "column" or "16cm"; by default the line of a plain article.

        Raises:
            InputError: A name is unknown, or more digits are asked for than are known.
        """
        return self._written("latex", Style(**style))

    def to_markdown(self, **style: Any) -> str:
        """A pipe table. It takes the keywords of `to_latex`."""
        return self._written("markdown", Style(**style))

    def to_csv(self, **style: Any) -> str:
        """A header and a line for each row. It takes the keywords of `to_latex`."""
        return self._written("csv", Style(**style))

    def to_text(self, **style: Any) -> str:
        """Aligned columns for a terminal. It takes the keywords of `to_latex`."""
        return self._written("text", Style(**style))

    def to_html(self, **style: Any) -> str:
        """A table for a web page. It takes the keywords of `to_latex`."""
        return self._written("html", Style(**style))

    def to_macros(self, prefix: str | None = None, **style: Any) -> str:
        """A LaTeX macro for each column, which takes a row's parameters. It takes the keywords of `to_latex`."""
        return macros(self._layout(Style(**style)), prefix)

    def _layout(self, style: Style, most_rows: int | None = None) -> TableLayout:
        return SweepLayout(self._with_columns(style.columns), style, for_machines=False, most_rows=most_rows).whole()

    def _repr_html_(self) -> str:
        count = math.prod(np.broadcast_shapes(*(table.shape for table in self._comparison().tables)))
        return in_a_notebook(self._layout(Style(), MOST_ROWS), count)

    def to_json(self, columns: Sequence[str] | str | None = None) -> str:
        """One solve object for each row, model by model."""
        return self._written("json", Style(columns))

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        x: str | None = None,
        columns: Sequence[str] | str | None = None,
        *,
        ax: Any = None,
        **look: Any,
    ) -> Any:
        """Draw a panel for each column: curves, or over two parameters with many values, a map.

        Args:
            path: A file that ends in .pdf, .png or .svg, or in .tex for pgfplots. Without it and `ax`, the figure is
                pyplot's, and shows in a notebook.
            x: The parameter, output or formula on the horizontal axis. By default, a parameter that varies.
            columns: The outputs to draw, or "phase" for a phase diagram.
            ax: Matplotlib axes of your own to draw on, or a list with one for each column.
            kind: "curves", "heatmap" or "contour".
            xscale: "log" or "linear". By default it follows the values; so do `yscale`, and `zscale` for colours.
            width: "column", "page", or a length such as "8.5cm", "240pt" or 3.3 for inches; likewise `height`.
            font_size: In points: 9 by default.
            headers: Your own labels, as for `to_latex`, with `math`.

        Returns:
            Unless it is saved to a file, the axes: a list if there are several.
        """
        from numerics.results.figures import Look
        from numerics.results.plots import draw
        from numerics.results.sweep_figure import describe

        chosen = Look(**look)
        comparison = self._with_columns(columns, [x] if x else x)
        figure = describe(comparison, x, columns, chosen)
        return draw(figure, chosen, path, ax)


@dataclass(frozen=True, eq=False, repr=False)
class Table(Columns, _Exports):
    """One model at many points. `table[name]` is an output or a parameter in the points' broadcast shape."""

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A parameter, an output or a formula in them. Outputs are floats, or mpmath numbers if digits were asked."""
        outputs: dict[str, Any] = dict(zip(self.model.outputs, self._rows.floats, strict=True))
        may_be_formula = name not in (*outputs, *self._rows.parameters)
        if may_be_formula and self._rows.with_formulas:
            with as_unknown_key():
                (text,) = chosen_columns([self.model], [name])
                wider = self._with_formulas([text])
                if text in wider.model.outputs:
                    return wider[text]
        column = look_up({**self._rows.parameters, **outputs}, name)
        if name not in outputs:  # a parameter, which is stored in its own shape
            return np.array(np.broadcast_to(column.floats, self.shape))
        if self._asked_digits is None:
            return np.array(column).reshape(self.shape)
        return np.array([row.values.get(name, mp.nan) for row in self], dtype=object).reshape(self.shape)

    def _with_formulas(self, texts: Sequence[str]) -> Table:
        """The table with a further column for each of these formulas, if it can be solved again."""
        solve_again = self._rows.with_formulas
        if solve_again is None:
            return self
        return replace(self, _rows=solve_again(self._rows, texts))

    def simulate(
        self,
        features: int | None = None,
        trials: int | None = None,
        seed: int = 0,
        *,
        timeout: float | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Table:
        """Run `numerics.simulate` at each point, with the same seed.

        Args:
            features: The dimension p of each data set: 200 by default, or 60 for a phase boundary.
            trials: How many data sets to draw: 20 by default.
            seed: The same seed gives the same draws.
            timeout: Seconds after which to give up as undecided.
            jobs: How many processes share the work.
            scheduler: The address of a Dask scheduler, whose workers share it instead.

        Returns:
            A copy whose exports and plots show the simulated means.

        Raises:
            InputError: There is no finite problem to simulate, or the data would be too large.
        """
        # The one import against the order of the layers.
        from numerics.simulation.trials import simulate_rows

        with running(timeout, jobs, scheduler):
            return replace(self, simulations=simulate_rows(self.model, list(self), features, trials, seed))

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each point: the parameters, `status`, `phase`, the outputs and any simulated means."""
        import pandas

        columns = {name: self[name] for name in self._rows.parameters}
        columns |= {"status": self.status, "phase": self.phase}
        columns |= {name: self[name] for name in self.model.outputs}
        frame = pandas.DataFrame({name: column.ravel() for name, column in columns.items()})
        for name in self.model.outputs:
            estimates = [simulation.values.get(name) for simulation in self.simulations]
            if not any(estimates):
                continue
            for part in ("mean", "stderr"):
                frame[f"{name}_{part}"] = [getattr(estimate, part, np.nan) for estimate in estimates]
        return frame

    def _comparison(self) -> Comparison:
        return Comparison((self,), tuple(self._rows.parameters))

    def __repr__(self) -> str:
        return f"<Table {self.model.name}, shape {self.shape}>"


@dataclass(frozen=True, eq=False)
class Comparison(_Exports):
    """Tables on one grid, exported side by side. `comparison[name]` is a model's table."""

    tables: tuple[Table, ...]
    _order: tuple[str, ...]
    """The parameters' names, in the order in which the user gave them."""

    def __getitem__(self, model: str) -> Table:
        table: Table = look_up({table.model.name: table for table in self.tables}, model, "model")
        return table

    def simulate(
        self,
        features: int | None = None,
        trials: int | None = None,
        seed: int = 0,
        *,
        timeout: float | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Comparison:
        """Run `Table.simulate` for each model that has a finite problem behind it.

        Args:
            features: The dimension p of each data set: 200 by default, or 60 for a phase boundary.
            trials: How many data sets to draw: 20 by default.
            seed: The same seed gives the same draws.
            timeout: Seconds after which to give up as undecided.
            jobs: How many processes share the work.
            scheduler: The address of a Dask scheduler, whose workers share it instead.

        Returns:
            A copy whose exports and plots show the simulated means.

        Raises:
            InputError: There is no finite problem to simulate, or the data would be too large.
        """
        # A closed form such as the Bayes error may stand beside simulated models, but not alone.
        chosen = [table for table in self.tables if table.model.experiment] or self.tables
        with running(timeout, jobs, scheduler):
            tables = tuple(
                table.simulate(features, trials, seed) if table in chosen else table for table in self.tables
            )
        return replace(self, tables=tables)

    def _comparison(self) -> Comparison:
        return self
