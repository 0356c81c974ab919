"""Reads a penalty that a model file gives as a table, as in `penalty = { kind = "name", ... }`, and not as a formula.

Such a penalty is a denoiser: a Python class that supplies the penalty's proximal map itself. A developer adds one as a
file in `derive/denoisers/penalties`. The `kind` is that file's name, and the other keys are the fields of its class.
"""

from dataclasses import MISSING, fields
from importlib import import_module
from pkgutil import iter_modules

from derive.denoisers import penalties
from derive.denoisers.explicit import ExplicitProx
from derive.errors import InputError, naming, quoted, unknown_name
from derive.modelfiles.data import Reader
from derive.modelfiles.document import Section
from derive.problems import symbols as s


def read_denoiser(table: Section, read: Reader) -> ExplicitProx:
    """The denoiser that the table describes. `read` turns an entry into a formula in the parameters."""
    with table.at("kind") as name:
        kind = _kind_named(name)
    inherited = {entry.name for entry in fields(ExplicitProx)}
    keys = [entry for entry in fields(kind) if entry.name not in inherited]
    table.allow(("kind", *(key.name for key in keys)))
    entries = {}
    for key in keys:
        if key.name in table or key.default is MISSING:
            with table.at(key.name) as given:
                entries[key.name] = read(given, s.w)  # checked like a penalty's own formula
                if entries[key.name].has(s.w):
                    raise InputError("a denoiser's key is the same for every weight; leave w out of it")
    with naming(table.name):
        denoiser = kind(**entries)
        denoiser.check()
    return denoiser


def _kind_named(name: object) -> type[ExplicitProx]:
    """The denoiser's class in the file of that name. Only a file that is in the folder is ever imported."""
    names = [module.name for module in iter_modules(penalties.__path__)]
    if not names:
        raise InputError(f"no denoiser {quoted(name)} has been added; write the penalty as a formula in w")
    if name not in names:
        raise unknown_name("denoiser", name, names)
    module = import_module(f"{penalties.__name__}.{name}")
    defined = [x for x in vars(module).values() if isinstance(x, type) and x.__module__ == module.__name__]
    kinds = [kind for kind in defined if issubclass(kind, ExplicitProx)]
    if len(kinds) != 1:
        raise InputError(f"{name}.py defines {len(kinds)} subclasses of ExplicitProx; keep exactly one")
    return kinds[0]
