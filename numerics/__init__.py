"""Numbers from a `derive.Model`: solved, proved, simulated and typeset."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numerics.backends.lambdify import lambdify
    from numerics.inputs.intervals import Interval
    from numerics.networks.build import network
    from numerics.networks.network import Network, load_network
    from numerics.report.derivation import show
    from numerics.report.document import write_report
    from numerics.results.solution import NoSolution, Solution, SolveError, Status, Undecided
    from numerics.results.table import Comparison, Table
    from numerics.simulation.trials import Simulation, simulate
    from numerics.solvers.inverse import solve_for
    from numerics.solvers.optimize import optimize
    from numerics.solvers.solve import solve
    from numerics.solvers.sweep import sweep
    from numerics.solvers.tabulate import tabulate
    from numerics.spectra.norms import BarronNorms, barron
    from numerics.verification.check import check
    from numerics.verification.results import Check, Verdict, Verification
    from numerics.verification.verify import verify

__all__ = [
    "BarronNorms",
    "Check",
    "Comparison",
    "Interval",
    "Network",
    "NoSolution",
    "Simulation",
    "Solution",
    "SolveError",
    "Status",
    "Table",
    "Undecided",
    "Verdict",
    "Verification",
    "barron",
    "check",
    "lambdify",
    "load_network",
    "network",
    "optimize",
    "show",
    "simulate",
    "solve",
    "solve_for",
    "sweep",
    "tabulate",
    "verify",
    "write_report",
]

# Loaded on first use, so that `derive --help` imports nothing heavy.
_HOMES = {
    "backends.lambdify": ("lambdify",),
    "networks.build": ("network",),
    "networks.network": ("Network", "load_network"),
    "solvers.inverse": ("solve_for",),
    "spectra.norms": ("BarronNorms", "barron"),
    "report.derivation": ("show",),
    "report.document": ("write_report",),
    "results.solution": ("NoSolution", "Solution", "SolveError", "Status", "Undecided"),
    "results.table": ("Comparison", "Table"),
    "simulation.trials": ("Simulation", "simulate"),
    "verification.check": ("check",),
    "verification.results": ("Check", "Verdict", "Verification"),
    "verification.verify": ("verify",),
    "solvers.solve": ("solve",),
    "solvers.sweep": ("sweep",),
    "solvers.tabulate": ("tabulate",),
    "solvers.optimize": ("optimize",),
    "inputs.intervals": ("Interval",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
