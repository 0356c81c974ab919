"""`export`: a solver to take away."""

import re
from os import PathLike
from pathlib import Path

from derive.catalogue import model_file
from derive.errors import InputError, quoted
from derive.model import Model
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.solver_files.languages import LANGUAGES, MATLAB
from numerics.solver_files.solver_file import solver_text
from numerics.support.arguments import as_model
from numerics.support.files import Place, check_apart, check_writable, write_file


def export(model: Model | str, path: str | PathLike[str]) -> Path:
    """Write a solver that needs no sharpbounds, for Python (with NumPy and SciPy), MATLAB or R.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        path: The file to write. Its ending, `.py`, `.m` or `.R`, picks the language.

    Returns:
        The path.

    Raises:
        InputError: The path cannot be used, or the model has a function that the solver lacks.

    >>> import runpy, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     solve = runpy.run_path(export("ridge-regression", f"{folder}/ridge.py"))["solve"]
    >>> round(solve(delta=3, lambda_=0, sigma=1)["mse"], 8)
    0.5
    """
    target = check_writable(path)
    if not isinstance(model, Model) and (source := model_file(model)) is not None:
        check_apart([Place("the model file", source)], [Place("the solver", target)])
    if (language := LANGUAGES.get(target.suffix.lower())) is None:
        raise InputError(f"{quoted(target.name)} names no language; end it in .py, .m or .R")
    model = as_model(model)
    require(model, Ability.EXPORT)
    text = solver_text(model, language, target.stem)
    if language is MATLAB:
        is_taken = target.stem in language.keywords or re.findall(r"\w+(?=\()", text).count(target.stem) > 1
        if is_taken or not re.fullmatch(r"[A-Za-z]\w{0,62}", target.stem, re.ASCII):
            raise InputError(f"MATLAB cannot call a function named {quoted(target.stem)}; try a name like my_solver.m")
    write_file(target, text)
    return target
