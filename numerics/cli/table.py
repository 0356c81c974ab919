"""The `table` command: check everything that can be checked, then solve, simulate, draw and write."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numerics
from derive.errors import InputError
from derive.model import Model
from numerics.cli.console import Destination, say
from numerics.cli.options import EXIT_STATUS
from numerics.cli.progress import showing_progress
from numerics.pieces.posing import derived_in_time
from numerics.pieces.quantities import extended
from numerics.results.arrangement import (
    TABLE_DIGITS,
    Style,
    chosen_columns,
    chosen_parameter,
    digits_to_show,
    own_headers,
)
from numerics.results.figures import Look
from numerics.results.plots import check_plot_path, draw
from numerics.results.solution import Status
from numerics.results.sweep_figure import describe
from numerics.results.table import Comparison
from numerics.support.arguments import MAX_DIGITS
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.time_limit import stopping_on_signals
from numerics.support.workers import running

_TIMED_ROWS, _LEAST_WRITING_SECONDS = 2000, 5
_UNUSED_BY = {
    "json": ("pivot", "decimals", "caption", "label", "bold"),
    "csv": ("caption", "label", "bold"),
    "markdown": ("label",),
    "html": ("label",),
    "text": ("label", "bold"),
}


@dataclass(frozen=True)
class TableRequest:
    models: list[str]
    values: dict[str, str]
    style: Style
    certify: bool
    goal: dict[str, Any]
    simulate: bool
    simulation: dict[str, Any]
    plot: str | None
    look: dict[str, Any]
    """The options of the plot that were given."""
    timeout: float | None
    jobs: int | None
    scheduler: str | None

    def run(self, destination: Destination) -> int:
        with stopping_on_signals() as signals:
            with showing_progress():
                with running(self.timeout, self.jobs, self.scheduler):
                    comparison = self._solve(self._checked_models())._with_columns(self.style.columns)
                    if self.plot is not None:  # a plot that cannot be drawn is refused before any file is written
                        x, drawn, look = self._drawing()
                        describe(drawing := comparison._with_columns(drawn, x and [x]), x, drawn, look)
                    if self.simulate:
                        comparison = comparison.simulate(**self.simulation)
                was_cut_short = bool(signals)
                text, most_rows = self._written(comparison, destination.format)
            destination = destination.beside_any_file() if was_cut_short or most_rows else destination
            destination.write(text)
            if not (was_cut_short or most_rows):
                destination.write_macros(lambda: comparison._layout(self.style))
        place = f" in {destination.path}" if destination.path else ""
        if signals:
            say(f"interrupted: the finished rows are kept{place}")
            return 128 + signals[0]
        if most_rows:
            say(f"undecided: there was time to write only the first {most_rows:,} rows{place}; allow more time")
            return EXIT_STATUS[Status.UNDECIDED]
        if self.plot is not None:
            tables = (
                replace(t, simulations=own.simulations)
                for t, own in zip(drawing.tables, comparison.tables, strict=True)
            )
            draw(describe(replace(drawing, tables=tuple(tables)), x, drawn, look), look, self.plot, None)
        for option in _UNUSED_BY.get(destination.format, ()):
            if getattr(self.style, option) is not None:
                say(f"note: --{option} has no effect on {destination.format} output")
        return EXIT_STATUS[_report_gaps(comparison)]

    def _drawing(self) -> tuple[str | None, Sequence[str] | str | None, Look]:
        """The horizontal axis, what is drawn against it, and how."""
        others = {name: value for name, value in self.look.items() if name not in ("x", "y")}
        look = Look(**others, headers=self.style.headers, math=self.style.math)
        return self.look.get("x"), self.look.get("y", self.style.columns), look

    def _written(self, comparison: Comparison, format: str) -> tuple[str, int | None]:
        """The text, and the number of rows if they had to be cut. Writing is given as long again as solving was."""

        def first(count: int | None) -> str:
            return comparison._written(format, self.style, count)

        count = max(map(len, comparison.tables))
        if self.timeout is None or count <= 5 * _TIMED_ROWS:
            return first(None), None
        began = time.monotonic()
        first(_TIMED_ROWS)
        affordable = int(_TIMED_ROWS * max(self.timeout, _LEAST_WRITING_SECONDS) / (time.monotonic() - began))
        return (first(None), None) if affordable >= count else (first(affordable), affordable)

    def _checked_models(self) -> list[Model]:
        if self.simulation and not self.simulate:
            raise InputError("--features, --trials and --seed describe a simulation; add --simulate")
        models = [derived_in_time(name, TABLE_DIGITS) for name in self.models]
        x, drawn, _ = self._drawing()
        texts = [text for each in (self.style.columns, drawn, x and [x]) for text in chosen_columns(models, each)]
        self.style.best_signs(models)
        own_headers(models, self.style.headers, self.style.math)
        if self.style.pivot is not None:
            chosen_parameter(models, self.style.pivot)
        if self.plot is not None:
            check_plot_path(self.plot, [".tex"])
        elif self.look:
            raise InputError(f"--{min(self.look).replace('_', '-')} is an option of a plot; add --plot FILE")
        if self.style.columns is None:  # the formula for x is not to become a column
            return models
        return [extended(model, texts) for model in models]

    def _wanted_columns(self, models: list[Model]) -> list[str] | None:
        """Those that are shown or drawn, or None for all. A late formula asks for its own parts."""
        if self.style.columns is None:
            return None
        x, drawn, _ = self._drawing()
        return [
            text for each in (self.style.columns, drawn, x and [x]) if each for text in chosen_columns(models, each)
        ]

    def _solve(self, models: list[Model]) -> Comparison:
        """How many digits a number of decimals takes is known only once the values are."""
        digits = self.style.digits or (TABLE_DIGITS if self.style.decimals is None else FLOAT_DIGITS)
        columns = self._wanted_columns(models)
        comparison = numerics.tabulate(models, self.values, digits, self.certify, **self.goal, columns=columns)
        if self.style.decimals is not None:
            needed = digits_to_show(comparison.tables, self.style.columns, self.style.decimals)
            if needed >= MAX_DIGITS:
                raise InputError("a value is too large to write with decimals; use --digits instead")
            if needed > digits and not any(table._rows.stopped for table in comparison.tables):
                return numerics.tabulate(models, self.values, needed + 1, self.certify, **self.goal, columns=columns)
        return comparison


def _report_gaps(comparison: Comparison) -> Status:
    reasons = []
    for table in comparison.tables:
        reasons += [table.row(int(i)).message for i in (table.status.ravel() == Status.UNDECIDED).nonzero()[0][:1]]
        reasons += [run.message for run in table.simulations if run.status is Status.UNDECIDED]
        if short := sum(bool(run.values) and 0 < run.fitted < run.trials for run in table.simulations):
            say(f"note: in {short} rows of {table.model.name} the means leave out data sets that had no fit")
    if not reasons:
        return Status.SOLVED
    say(f"undecided: some rows are marked so; in the first, {reasons[0]}")
    return Status.UNDECIDED
