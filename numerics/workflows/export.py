"""`export`: write a model's equations, with a solver for them, as one Python, MATLAB or R file.

The file runs without this package, so it can go with a paper. `numerics.solver_files` generates its text. This module
picks the language, and refuses a path that would overwrite the model file or that MATLAB could not call.
"""

from os import PathLike
from pathlib import Path

from derive.catalogue import model_file
from derive.errors import InputError, quoted
from derive.model import Model
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.results.giving_up import whole_within
from numerics.solver_files.languages import LANGUAGES, MATLAB, check_matlab_name
from numerics.solver_files.solver_file import solver_text
from numerics.support.arguments import as_model
from numerics.support.files import NamedFile, check_apart, check_writable, write_file


def export(model: Model | str, path: str | PathLike[str], *, timeout: float | None = None) -> Path:
    """Write a solver that needs no sharpbounds, for Python (with NumPy and SciPy), MATLAB or R.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        path: The file to write. Its ending, `.py`, `.m` or `.R`, picks the language.
        timeout: Seconds after which to give up as undecided.

    Returns:
        The path.

    Raises:
        InputError: The path cannot be used, or the model has a function that the solver lacks.
        Undecided: The time ran out.

    >>> import runpy, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     solve = runpy.run_path(export("ridge-regression", f"{folder}/ridge.py"))["solve"]
    >>> round(solve(delta=3, lambda_=0, sigma=1)["mse"], 8)
    0.5
    """
    target = check_writable(path)
    source = None if isinstance(model, Model) else model_file(model)
    if source is not None:
        check_apart([NamedFile("the model file", source)], [NamedFile("the solver", target)])
    language = LANGUAGES.get(target.suffix.lower())
    if language is None:
        raise InputError(f"{quoted(target.name)} names no language; end it in .py, .m or .R")
    with whole_within(timeout):
        model = as_model(model)
        require(model, Ability.EXPORT)
        text = solver_text(model, language, target.stem)
    if language is MATLAB:
        check_matlab_name(target.stem, text)
    write_file(target, text)
    return target
