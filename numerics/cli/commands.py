"""The Typer application behind the program `derive`, with the commands that solve, tabulate and simulate a model.

Other commands are defined in the modules beside this one, and registered here. A command reads its arguments, calls a
public function of `numerics`, writes the result to its `Destination`, and returns its exit status. The decorators
`writing` and `writing_with_macros` add the options for the format and the file, and pass them in as that destination.
Its docstring is its help text. Anything heavy is imported inside a command, so that --help stays quick.
"""

import shutil
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import numerics
from derive.errors import InputError, quoted
from numerics.cli import closed_forms, fitting, options, proofs, ridge
from numerics.cli.assignments import read_assignments
from numerics.cli.console import FORMULA_FORMATS, Destination, keeping_unfinished, writing, writing_with_macros
from numerics.cli.preflight import ReadsModel, Writes, checked
from numerics.cli.progress import showing_progress
from numerics.cli.streams import say
from numerics.results.giving_up import SPARE_SECONDS, whole_within

app = Typer(
    name="derive",
    help="Derive, solve, prove and tabulate sharp asymptotics and approximation bounds.",
    epilog="Exit status: 0 answered, 1 no solution, refuted or invalid, 2 bad input, 3 undecided, 4 internal error.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"sharpbounds {version('sharpbounds')}")
        raise Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Options that come before any command."""


@app.command()
@writing
def models(destination: Destination, timeout: options.Timeout = None) -> int:
    """List the models with their parameters and outputs."""
    from numerics.results.listing import models_json, models_layout, models_text

    with whole_within(timeout, SPARE_SECONDS):  # the list is read from an index, in far less
        destination.write_any(models_layout, models_json, models_text)
    return 0


@app.command()
@partial(writing, formats=(*FORMULA_FORMATS, "toml"))
def show(
    destination: Destination,
    model: options.ModelName,
    assignments: options.Assignments = None,
    theorem: Annotated[bool, Option("--theorem", help="State the result alone, as a paper would.")] = False,
    unknowns: Annotated[str | None, Option(metavar="A,B", help="Write the theorem's system in these outputs.")] = None,
    outputs: Annotated[str | None, Option(metavar="C,D", help="State the limits of these outputs.")] = None,
    timeout: options.Timeout = None,
) -> int:
    """Print the derivation step by step."""
    given = read_assignments(assignments)
    text = numerics.show(
        model, given, destination.format, theorem=theorem, unknowns=unknowns, outputs=outputs, timeout=timeout
    )
    destination.write(text)
    return 0


@app.command()
@writing_with_macros
def solve(
    destination: Destination,
    model: options.ModelName,
    assignments: options.Assignments = None,
    digits: options.DigitsIfAsked = None,
    certify: options.Certify = False,
    free: Annotated[
        str | None, Option("--for", metavar="NAME[,NAME]", help="Solve for these, given as many OUTPUT=value.")
    ] = None,
    certificate: options.Certificate = None,
    timeout: options.Timeout = None,
) -> int:
    """Solve one point.

    Example: derive solve soft-svm delta=2 mu=1 tau=1 --digits 50 --certify
    """
    point = read_assignments(assignments)
    if certificate is not None:
        solving = partial(proofs.solve_with_certificate, model, point, digits, free, timeout, certificate)
        return _answer(destination, solving)
    if free is None:
        return _answer(destination, lambda: numerics.solve(model, point, digits, certify, timeout=timeout))
    return _answer(destination, lambda: numerics.solve_for(model, free, point, digits, certify, timeout=timeout))


@app.command()
@writing_with_macros
def optimize(
    destination: Destination,
    model: options.ModelName,
    assignments: options.Assignments = None,
    minimize: options.Minimize = None,
    maximize: options.Maximize = None,
    exact: Annotated[
        str | None, Option(metavar="NAME", help="Derive this parameter's best value as a formula.")
    ] = None,
    digits: options.DigitsIfAsked = None,
    certify: options.Certify = False,
    certificate: options.Certificate = None,
    timeout: options.Timeout = None,
) -> int:
    """Find the best values of up to three parameters.

    Example: derive optimize soft-svm --minimize error tau=0.2..10 delta=2 mu=1.5 pi1=0.7
    """
    point = read_assignments(assignments)
    goal = {"minimize": minimize, "maximize": maximize}
    certify = certify or certificate is not None
    if exact is not None:
        if certify:
            raise InputError("--exact gives a formula, and --certify proves numbers; give one of them")
        if destination.macros is not None or destination.format not in FORMULA_FORMATS:
            formats = ", ".join(FORMULA_FORMATS)
            raise InputError(f"--exact gives a formula, which has no macros; write it as one of {formats}")
        best = numerics.best_formula(model, exact, point, **goal, timeout=timeout)
        return closed_forms.write_formula(destination, best)

    def find() -> "numerics.Solution":
        solution = numerics.optimize(model, point, digits, certify, **goal, timeout=timeout)
        proofs.save_if_proved(solution, certificate, "the value is not proved to be the best")
        return solution

    return _answer(destination, find)


def _answer(destination: Destination, find: Callable[[], "numerics.Solution"]) -> int:
    """Find a solution and write it, or else say why there is none. It returns the exit status."""
    try:
        with showing_progress():
            solution = find()
    except numerics.SolveError as error:
        solution = error.solution
    return destination.write_result(solution)


@app.command()
@keeping_unfinished
@writing_with_macros
def table(
    destination: Destination,
    models: Annotated[
        str, Argument(metavar="MODEL[,MODEL...]", help="Several models stand side by side."), ReadsModel(several=True)
    ],
    assignments: Annotated[
        list[str] | None, Argument(metavar="NAME=VALUES...", help="A value, a,b,c, lo:hi:count or lo:hi:count:log.")
    ] = None,
    columns: Annotated[str | None, Option(metavar="A,B", help="The outputs to show, or phase or status.")] = None,
    pivot: Annotated[str | None, Option(metavar="NAME", help="Spread this parameter across columns.")] = None,
    digits: Annotated[int | None, Option(metavar="N", help="Significant digits: 6.")] = None,
    decimals: Annotated[int | None, Option(metavar="N", help="Decimal places instead of digits.")] = None,
    certify: options.Certify = False,
    minimize: options.Minimize = None,
    maximize: options.Maximize = None,
    caption: Annotated[str | None, Option(metavar="TEXT", help="A caption, which stays plain text.")] = None,
    label: Annotated[str | None, Option(metavar="KEY", help="A LaTeX label.")] = None,
    bold: Annotated[
        str | None, Option(metavar="min|max", help="Set the best in bold; or as in min:error,max:rho.")
    ] = None,
    header: Annotated[list[str] | None, Option(metavar="NAME=TEXT", help="Your own header; may be repeated.")] = None,
    math: Annotated[bool, Option("--math", help="In the caption and the headers, $...$ is mathematics.")] = False,
    table_width: Annotated[str | None, Option(metavar="LENGTH", help="Split a LaTeX table to fit this: 345pt.")] = None,
    simulate: Annotated[bool, Option("--simulate", help="Add real fits to each row.")] = False,
    features: options.Features = None,
    trials: options.Trials = None,
    seed: options.Seed = None,
    plot: Annotated[
        str | None,
        Option(metavar="FILE", help="Also draw it, as .pdf, .png, .svg, or .tex for pgfplots."),
        Writes("--plot"),
    ] = None,
    x: Annotated[str | None, Option("--x", metavar="NAME", help="The plot's horizontal axis.")] = None,
    y: Annotated[str | None, Option("--y", metavar="A,B", help="What it draws, if not the table's columns.")] = None,
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help="curves, heatmap or contour.")] = None,
    xscale: options.Scale = None,
    yscale: options.Scale = None,
    zscale: options.Scale = None,
    width: Annotated[
        str | None, Option(metavar="LENGTH", help="The plot's: column, page, 8.5cm, 240pt or 3in.")
    ] = None,
    height: Annotated[str | None, Option(metavar="LENGTH", help="The plot's height, without its legend.")] = None,
    font_size: Annotated[float | None, Option(metavar="PT", help="The plot's: 9.")] = None,
    timeout: options.Timeout = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Tabulate the Cartesian grid of the values.

    Example: derive table hard-svm,soft-svm delta=1:4:7 mu=1 tau=1 --columns error -o error.tex
    """
    from numerics.cli.table import TableRequest
    from numerics.results.arrangement import Style

    style = Style(
        columns=columns,
        pivot=pivot,
        digits=digits,
        decimals=decimals,
        caption=caption,
        label=label,
        bold=bold,
        headers=_read_headers(header or []),
        math=math,
        table_width=table_width,
    )
    request = TableRequest(
        models=[name.strip() for name in models.split(",")],
        values=read_assignments(assignments),
        style=style,
        certify=certify,
        goal={"minimize": minimize, "maximize": maximize},
        simulate=simulate,
        simulation=_given(features=features, trials=trials, seed=seed),
        plot=plot,
        look=_given(
            x=x,
            y=y,
            kind=kind,
            xscale=xscale,
            yscale=yscale,
            zscale=zscale,
            width=width,
            height=height,
            font_size=font_size,
        ),
        timeout=timeout,
        jobs=jobs,
        scheduler=scheduler,
    )
    return request.run(destination)


def _given(**values: object) -> dict[str, Any]:
    """Those of some options that the user gave."""
    return {name: value for name, value in values.items() if value is not None}


def _read_headers(entries: list[str]) -> dict[str, str]:
    """The texts of the options --header NAME=TEXT, by name."""
    headers = {}
    for entry in entries:
        if "=" not in entry:
            raise InputError(f"--header cannot be {quoted(entry)}; write NAME=TEXT, as in 'error=test error'")
        name, _, text = entry.partition("=")
        headers[name.strip()] = text
    return headers


@app.command()
@writing_with_macros
def simulate(
    destination: Destination,
    model: options.ModelName,
    assignments: options.Assignments = None,
    features: options.Features = None,
    trials: options.Trials = None,
    seed: options.Seed = None,
    digits: options.DigitsIfAsked = None,
    timeout: options.Timeout = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Fit the estimator to sampled data and set it beside the limit.

    Example: derive simulate soft-svm delta=2 mu=1 tau=1 --features 400
    """
    point = read_assignments(assignments)
    with showing_progress():
        simulation = numerics.simulate(
            model, point, features, trials, seed or 0, digits=digits, timeout=timeout, jobs=jobs, scheduler=scheduler
        )
    return destination.write_result(simulation)


@app.command()
@writing_with_macros
def boundary(
    destination: Destination,
    model: options.ModelName,
    free: Annotated[str, Option("--for", metavar="NAME", help="The parameter that moves; NAME=lo..hi narrows it.")],
    assignments: Annotated[list[str] | None, Argument(metavar="NAME=VALUES...", help="As for a table.")] = None,
    digits: options.DigitsIfAsked = None,
    certify: options.Certify = False,
    certificate: options.Certificate = None,
    timeout: options.Timeout = None,
) -> int:
    """Find where the phase changes along a parameter.

    Example: derive boundary hard-svm --for delta mu=0.5,1,2
    """
    name, has_range, _ = free.partition("=")
    given = read_assignments([free, *(assignments or [])] if has_range else assignments)
    if certificate is not None:
        proofs.require_one_range(name, given)
        certify = True
    with showing_progress():
        found = numerics.boundary(model, name.strip(), given, digits, certify, timeout=timeout)
    proofs.save_if_proved(found, certificate, "it is not proved that there is no other boundary")
    destination.write_any(found.layout, found.to_json)
    undecided = [row for row in found if row.status != "solved"]
    if undecided:
        say(f"undecided: {undecided[0].message}")
    return options.EXIT_STATUS[found.status]


# The help lists the commands in the order in which they are registered.
app.command()(closed_forms.expand)
app.command()(closed_forms.formula)
app.command()(closed_forms.export)
app.command()(proofs.verify)
app.command()(proofs.check)
app.command()(ridge.barron)
app.command()(ridge.network)
app.command()(fitting.fit)
app.command()(fitting.predict)


@app.command()
def report(
    directory: Annotated[str, Argument(metavar="DIR", help="The folder to write into.")],
    features: Annotated[int | None, Option(metavar="P", help="Dimension of the simulated SVMs: 120.")] = None,
    trials: options.Trials = None,
    seed: options.Seed = None,
    timeout: options.Timeout = None,
) -> int:
    """Write every derivation, table and figure as LaTeX and PDF."""
    if shutil.which("pdflatex") is None:
        say("note: pdflatex was not found, so everything but the PDF will be written")
    with showing_progress():
        written = numerics.write_report(directory, features, trials, seed or 0, timeout=timeout)
    print(written.pdf or written.tex)
    if written.was_cut_short:
        say(f"undecided: {written.message}")
        return options.EXIT_STATUS["undecided"]
    if written.message:
        say(written.message)
    return 0


# Every command checks its files and packages before any work. This comes last, so that none is missed.
for _command in app.registered_commands:
    assert _command.callback is not None
    _command.callback = checked(_command.callback)
