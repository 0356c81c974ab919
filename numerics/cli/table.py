"""The work of `derive table`: check all that can be checked, then solve, simulate, write and draw.

The command tabulates the outputs of one or more models, such as the limiting test error of an SVM, over a grid of
parameter values, for use in a paper. It can add the means of simulated fits to finite data, and draw a plot. A column
is an output or a formula in the outputs. A row is "undecided" if the solver could not establish its answer.

A table can take long, so the order matters. Bad options are refused before anything is solved. If the user interrupts,
or time runs out while the table is written, the finished rows are still written, but never over an earlier file: if
t.csv exists, they go to t.partial.csv. The results are a `Comparison`, which has one table for each model. Its text is
written in pieces as it is made.
"""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numerics
from derive.errors import InputError, naming
from derive.model import Model
from numerics.cli.console import Destination
from numerics.cli.options import EXIT_STATUS
from numerics.cli.progress import showing_progress
from numerics.cli.statuses import BY_SIGNAL
from numerics.cli.streams import say
from numerics.pieces.posing import derived_in_time
from numerics.pieces.quantities import extended
from numerics.results.arrangement import (
    TABLE_DIGITS,
    WORD_COLUMNS,
    Style,
    chosen_columns,
    chosen_parameter,
    digits_to_show,
    own_headers,
)
from numerics.results.figures import Look, Panel
from numerics.results.giving_up import undecided_at_the_limit
from numerics.results.plots import check_plot_path, draw
from numerics.results.solution import Status
from numerics.results.sweep_export import is_held_whole
from numerics.results.sweep_figure import describe
from numerics.results.sweep_layout import check_held_cells
from numerics.results.table import Comparison
from numerics.support.arguments import MAX_DIGITS
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.intervals import is_interval
from numerics.support.signals import stopping_on_signals
from numerics.support.values import check_size, typed_size
from numerics.support.workers import running

_TIMED_ROWS = 2000  # written first, to measure how long a large table will take
_LEAST_TIMED_SECONDS = 0.1  # a shorter time is mostly that of getting started
_LEAST_WRITING_SECONDS = 5

# The options that each format ignores, for which the user gets a note.
_UNUSED_BY = {
    "json": ("pivot", "decimals", "caption", "label", "bold"),
    "csv": ("caption", "label", "bold"),
    "markdown": ("label",),
    "html": ("label",),
    "text": ("label", "bold"),
}


class _Drawing(NamedTuple):
    """What the plot is to show: its horizontal axis, the columns that are drawn against it, and how it looks."""

    x: str | None
    columns: Sequence[str] | str | None
    look: Look

    @property
    def x_column(self) -> Sequence[str] | str | None:
        """The horizontal axis as a choice of columns. It is one name, even if it has a comma."""
        return [self.x] if self.x else self.x

    def panels(self, comparison: Comparison) -> list[Panel]:
        return describe(comparison, self.x, self.columns, self.look)


@dataclass(frozen=True)
class TableRequest:
    """The arguments and options of one `derive table` command."""

    models: list[str]
    values: dict[str, str]
    style: Style
    certify: bool
    goal: dict[str, Any]
    """The output to `minimize` or to `maximize` in each row, if there is one."""
    simulate: bool
    simulation: dict[str, Any]
    """The options of the simulation that were given."""
    plot: str | None
    look: dict[str, Any]
    """The options of the plot that were given."""
    timeout: float | None
    jobs: int | None
    scheduler: str | None

    def run(self, destination: Destination) -> int:
        """Do the command, and return its exit status."""
        with stopping_on_signals() as signals:
            with showing_progress(), running(self.timeout, self.jobs, self.scheduler):
                with undecided_at_the_limit():
                    models = self._checked_models()
                self._check_size(models, destination)
                comparison = self._solve(models)._with_columns(self.style.columns)
                plotted = None if self.plot is None else self._tables_to_plot(comparison)
                if self.simulate:
                    comparison = comparison.simulate(**self.simulation)
            # A signal that comes later, while the rows are being written, loses none of them.
            was_cut_short = bool(signals)
            most_rows = self._affordable_rows(comparison, destination.format)
            is_whole = not (was_cut_short or most_rows)
            if not is_whole:
                destination = destination.beside_any_file()
            # On a terminal, the rows themselves show the progress, and a bar would be drawn among them.
            with nullcontext() if destination.path is None and sys.stdout.isatty() else showing_progress():
                destination.write_in_pieces(comparison._pieces(destination.format, self.style, most_rows))
            if is_whole:
                destination.write_macros(lambda: comparison._layout(self.style))
        place = f" in {destination.path}" if destination.path else ""
        if signals:
            say(f"interrupted: the finished rows are kept{place}")
            return BY_SIGNAL + signals[0]
        if most_rows:
            say(f"undecided: there was time to write only the first {most_rows:,} rows{place}; allow more time")
            return EXIT_STATUS[Status.UNDECIDED]
        if plotted is not None:
            self._draw(plotted, comparison)
        for option in _UNUSED_BY.get(destination.format, ()):
            if getattr(self.style, option) is not None:
                say(f"note: --{option} has no effect on {destination.format} output")
        return EXIT_STATUS[_report_gaps(comparison)]

    def _drawing(self) -> _Drawing:
        others = {name: value for name, value in self.look.items() if name not in ("x", "y")}
        look = Look(**others, headers=self.style.headers, math=self.style.math)
        return _Drawing(self.look.get("x"), self.look.get("y", self.style.columns), look)

    def _tables_to_plot(self, comparison: Comparison) -> Comparison:
        """The tables with the columns that the plot needs. An impossible plot is refused before any file is written."""
        drawing = self._drawing()
        plotted = comparison._with_columns(drawing.columns, drawing.x_column)
        drawing.panels(plotted)
        return plotted

    def _draw(self, plotted: Comparison, simulated: Comparison) -> None:
        """Draw the plot of some tables, with the simulations that were made for the same points."""
        pairs = zip(plotted.tables, simulated.tables, strict=True)
        tables = tuple(replace(table, simulations=other.simulations) for table, other in pairs)
        drawing = self._drawing()
        draw(drawing.panels(replace(plotted, tables=tables)), drawing.look, self.plot, None)

    def _affordable_rows(self, comparison: Comparison, format: str) -> int | None:
        """The number of rows that there is time to write, or None if there is time for all.

        Writing a large table can take longer than solving it, so it is allowed as long again as the timeout. The first
        rows are timed, to estimate how many fit in that time. A table of up to five times that sample is just written.
        """
        count = max(map(len, comparison.tables))
        sample = _TIMED_ROWS
        while self.timeout is not None and count > 5 * sample:
            began = time.monotonic()
            for _ in comparison._pieces(format, self.style, sample):
                pass
            seconds_taken = time.monotonic() - began
            if seconds_taken >= _LEAST_TIMED_SECONDS:
                affordable = max(1, int(sample * max(self.timeout, _LEAST_WRITING_SECONDS) / seconds_taken))
                return affordable if affordable < count else None
            sample *= 5
        return None

    def _check_size(self, models: list[Model], destination: Destination) -> None:
        """Refuse a table that is too large for its format, before it is solved."""
        if destination.macros is None and not is_held_whole(destination.format, self.style):
            return
        sizes = []
        for name, text in self.values.items():
            with naming(name):
                sizes.append(1 if is_interval(text) else typed_size(text))
        check_size(math.prod(sizes))
        names = chosen_columns(models, self.style.columns)
        columns = sum(name in model.outputs or name in WORD_COLUMNS for model in models for name in names)
        check_held_cells(math.prod(sizes) * columns)

    def _checked_models(self) -> list[Model]:
        """The models, with an output for each formula that is shown or drawn. Every name in the options is checked."""
        if self.simulation and not self.simulate:
            raise InputError("--features, --trials and --seed describe a simulation; add --simulate")
        models = [derived_in_time(name, TABLE_DIGITS) for name in self.models]
        texts = []
        for choice in self._choices_of_columns():
            texts += chosen_columns(models, choice)
        # These are called for the errors that they raise.
        self.style.best_signs(models)
        own_headers(models, self.style.headers, self.style.math)
        if self.style.pivot is not None:
            chosen_parameter(models, self.style.pivot)
        if self.plot is not None:
            check_plot_path(self.plot, [".tex"])
        elif self.look:
            raise InputError(f"--{min(self.look).replace('_', '-')} is an option of a plot; add --plot FILE")
        if self.style.columns is None:  # every output is then shown, and a formula for x is not to become a column
            return models
        return [extended(model, texts) for model in models]

    def _choices_of_columns(self) -> list[Sequence[str] | str | None]:
        """The columns that are to be printed, those that are to be drawn, and the plot's horizontal axis."""
        drawing = self._drawing()
        return [self.style.columns, drawing.columns, drawing.x_column]

    def _wanted_columns(self, models: list[Model]) -> list[str] | None:
        """The columns whose digits are needed, which are those that are shown or drawn; or None for all."""
        if self.style.columns is None:
            return None
        wanted = []
        for choice in self._choices_of_columns():
            if choice:
                wanted += chosen_columns(models, choice)
        return wanted

    def _solve(self, models: list[Model]) -> Comparison:
        """The tables. With --decimals they may be solved twice, since the digits needed depend on the values."""
        columns = self._wanted_columns(models)

        def solved_to(digits: int) -> Comparison:
            return numerics.tabulate(models, self.values, digits, self.certify, **self.goal, columns=columns)

        if self.style.decimals is None:
            return solved_to(self.style.digits or TABLE_DIGITS)
        comparison = solved_to(FLOAT_DIGITS)
        needed = digits_to_show(comparison.tables, self.style.columns, self.style.decimals)
        if needed >= MAX_DIGITS:
            raise InputError("a value is too large to write with decimals; use --digits instead")
        if needed > FLOAT_DIGITS and not any(table._rows.stopped for table in comparison.tables):
            del comparison  # two large tables may not fit the memory together
            return solved_to(needed + 1)
        return comparison


def _report_gaps(comparison: Comparison) -> Status:
    """The status of the whole table. Undecided rows, and data sets that had no fit, are mentioned on standard error."""
    reasons = []
    for table in comparison.tables:
        (undecided_rows,) = (~table._rows.settled).nonzero()
        if undecided_rows.size:
            reasons.append(table.row(int(undecided_rows[0])).message)
        reasons += [run.message for run in table.simulations if run.status is Status.UNDECIDED]
        incomplete = [run for run in table.simulations if run.values and 0 < run.fitted < run.trials]
        if incomplete:
            say(f"note: in {len(incomplete)} rows of {table.model.name} the means leave out data sets that had no fit")
    if not reasons:
        return Status.SOLVED
    say(f"undecided: some rows are marked so; in the first, {reasons[0]}")
    return Status.UNDECIDED
