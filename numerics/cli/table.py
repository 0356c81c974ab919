"""The `table` command: check everything that can be checked, then solve, simulate, draw and write."""

from dataclasses import asdict, dataclass
from typing import Any

import numerics
from derive.errors import InputError
from numerics.cli.console import Destination, say
from numerics.cli.options import EXIT_STATUS
from numerics.cli.progress import showing_progress
from numerics.results.arrangement import TABLE_DIGITS, Style, chosen_columns, chosen_parameter, digits_to_show
from numerics.results.plots import check_plot_path, plan_plot
from numerics.results.solution import Status
from numerics.results.table import Comparison
from numerics.support.arguments import MAX_DIGITS, as_model
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.time_limit import stopping_on_signals
from numerics.support.workers import running

_UNUSED_BY = {
    "json": ("pivot", "decimals", "caption", "label"),
    "csv": ("caption", "label"),
    "markdown": ("label",),
    "text": ("label",),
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
    x: str | None
    timeout: float | None
    jobs: int | None
    scheduler: str | None

    def run(self, destination: Destination) -> int:
        self._check()
        with showing_progress():
            with running(self.timeout, self.jobs, self.scheduler), stopping_on_signals() as signals:
                comparison = self._solve()
                if self.plot is not None:
                    plan_plot(comparison, self.x, self.style.columns)
                if self.simulate:
                    comparison = comparison.simulate(**self.simulation)
            if destination.format == "json":
                text = comparison.to_json(self.style.columns)
            else:
                text = comparison._render(destination.format, asdict(self.style))
        if signals:
            destination = destination.beside_any_file()
            destination.write(text)
            say("interrupted: the finished rows are kept" + (f" in {destination.path}" if destination.path else ""))
            return 128 + signals[0]
        destination.write(text)
        if self.plot is not None:
            comparison.plot(self.plot, self.x, self.style.columns)
        for option in _UNUSED_BY.get(destination.format, ()):
            if getattr(self.style, option) is not None:
                say(f"note: --{option} has no effect on {destination.format} output")
        return EXIT_STATUS[_report_gaps(comparison)]

    def _check(self) -> None:
        if self.simulation and not self.simulate:
            raise InputError("--features, --trials and --seed describe a simulation; add --simulate")
        models = [as_model(name) for name in self.models]
        chosen_columns(models, self.style.columns)
        for name in (self.style.pivot, self.x):
            if name is not None:
                chosen_parameter(models, name)
        if self.plot is not None:
            check_plot_path(self.plot)
        elif self.x is not None:
            raise InputError("--x chooses a plot's axis; add --plot FILE")

    def _solve(self) -> Comparison:
        """How many digits a number of decimals takes is known only once the values are."""
        digits = self.style.digits or (TABLE_DIGITS if self.style.decimals is None else FLOAT_DIGITS)
        comparison = numerics.tabulate(self.models, self.values, digits, self.certify, **self.goal)
        if self.style.decimals is not None:
            needed = digits_to_show(comparison.tables, self.style.columns, self.style.decimals)
            if needed >= MAX_DIGITS:
                raise InputError("a value is too large to write with decimals; use --digits instead")
            if needed > digits and not any(table._rows.stopped for table in comparison.tables):
                return numerics.tabulate(self.models, self.values, needed + 1, self.certify, **self.goal)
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
