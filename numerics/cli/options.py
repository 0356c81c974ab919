"""The arguments and options that several commands share, and the exit status for each outcome.

Each name here is a type for a command's parameter. Typer reads the option and its help from the annotation, and
`preflight.py` reads the marks `ReadsModel`, `Writes` and `Needs`, to check files and packages before any work.
In a help text, what follows a final colon is the default.
"""

from typing import Annotated

from typer import Argument, Option

from numerics.cli.preflight import Needs, ReadsModel, Writes
from numerics.support.files import partial_path

EXIT_STATUS = {"solved": 0, "proved": 0, "no-solution": 1, "refuted": 1, "undecided": 3}

ModelName = Annotated[
    str, Argument(metavar="MODEL", help="A name from `derive models`, or a model file."), ReadsModel()
]
Assignments = Annotated[
    list[str] | None, Argument(metavar="NAME=VALUE...", help="Exact values, such as 0.1, 1/3 or sqrt(5).")
]
Json = Annotated[bool, Option("--json", help="Write JSON.")]
Format = Annotated[str | None, Option("--format", metavar="FORMAT", help="text, latex, markdown, html, csv or json.")]
_OUTPUT = Option("-o", "--output", metavar="FILE", help="Write here; the suffix picks the format.")
Output = Annotated[str | None, _OUTPUT, Writes("-o")]
OutputOrPartial = Annotated[str | None, _OUTPUT, Writes("-o", beside=partial_path)]
Macros = Annotated[
    str | None, Option(metavar="FILE", help="Also write each number as a LaTeX macro."), Writes("--macros")
]
Prefix = Annotated[str | None, Option(metavar="NAME", help="What the macros' names begin with: the model's name.")]
Digits = Annotated[int, Option(metavar="N", help="Significant digits, right to one unit of the last.")]
DigitsIfAsked = Annotated[
    int | None, Option(metavar="N", help="Significant digits, right to one unit of the last: 15, or 10 in float64.")
]
Certify = Annotated[bool, Option("--certify", help="Prove the digits with ball arithmetic.")]
Timeout = Annotated[float | None, Option(metavar="S", help="Give up as undecided after this many seconds.")]
Minimize = Annotated[str | None, Option(metavar="OUTPUT", help="Make this least, over the parameters given as lo..hi.")]
Maximize = Annotated[str | None, Option(metavar="OUTPUT", help="Make this greatest instead.")]
Features = Annotated[
    int | None, Option(metavar="P", help="Dimension of the simulated data: 200, or 60 for a boundary.")
]
Trials = Annotated[int | None, Option(metavar="T", help="Simulated data sets: 20.")]
Seed = Annotated[int | None, Option(metavar="S", help="Seed of the simulation: 0.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Share the work among this many processes.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Share it among the workers of a Dask scheduler."),
    Needs("--scheduler", "distributed", "cluster"),
]
Certificate = Annotated[
    str | None, Option(metavar="FILE", help="Save the proof, for `derive check`."), Writes("--certificate")
]
Onnx = Annotated[
    str | None, Option(metavar="FILE", help="Also save it as ONNX."), Writes("--onnx"), Needs("--onnx", "onnx", "onnx")
]
Scale = Annotated[str | None, Option(metavar="log|linear", help="That axis of the plot; z is a map's colour.")]
