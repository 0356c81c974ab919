"""What a program or a file from a release may rely on. `data/releases` has a record of each release.

To record one, run `python tests/test_compatibility.py > COMMIT.json` on it, and move that file there.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import shlex
import tempfile
from enum import Enum
from pathlib import Path

import pytest
import typer

import derive
import numerics
from numerics.cli.commands import app
from numerics.cli.main import main

DATA = Path(__file__).parent / "data"
POINT = "soft-svm delta=2 mu=1 tau=1"
JSON_COMMANDS = (
    "models",
    "show hard-svm",
    f"solve {POINT} --certify",
    f"simulate {POINT} --features 20 --trials 2",
    f"table {POINT} --simulate --features 20 --trials 2",
    "optimize soft-svm --minimize error tau=0.2..10 delta=2 mu=1.5 pi1=0.7",
    "verify hard-svm error<0.2 delta=1..2 mu=1 --certificate proof.json",
    "check proof.json",
    "barron cos(x)",
    "network cos(x) --terms 4 --certify",
)
TRIED_VALUES = ("2", "0.3", "4", "1", "0")


def signature_of(function):
    parameters = inspect.signature(function).parameters.values()
    # A dataclass's default objects have no stable text.
    plain = (bool, int, float, str, type(None), tuple)
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default) if type(p.default) in plain else "..."]
        for p in parameters
    ]


def describe_name(value):
    if not inspect.isclass(value):
        return {"()": signature_of(value)}
    if issubclass(value, Enum):
        return {member.name: member.value for member in value}
    own = (base for base in reversed(value.__mro__) if base.__module__.startswith(("derive", "numerics")))
    members = {name: member for base in own for name, member in vars(base).items() if not name.startswith("_")}
    found = {name: signature_of(m) if inspect.isfunction(m) else "attribute" for name, m in members.items()}
    if dataclasses.is_dataclass(value):
        found |= {f.name: "attribute" for f in dataclasses.fields(value) if not f.name.startswith("_")}
        found["()"] = signature_of(value)
    return found if value.__module__.split(".")[1] != "formulas" else {}


def keys_of(value):
    if isinstance(value, list):
        return keys_of(value[0]) if value else {}
    return {key: keys_of(inner) for key, inner in value.items()} if isinstance(value, dict) else {}


def describe_commands():
    commands = typer.main.get_command(app).commands
    flags = {name: {flag: "flag" for p in command.params for flag in p.opts} for name, command in commands.items()}
    keys = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for line in JSON_COMMANDS:
            with contextlib.redirect_stdout(io.StringIO()) as output:
                main([*shlex.split(line), "--json"])
            keys[line] = keys_of(json.loads(output.getvalue()))
    return {"flags": flags, "keys": keys}


def describe_model(model):
    """With its values at a plain point, unequal classes included."""
    point = {
        p.name: next(v for v in TRIED_VALUES if p.domain.contains(float(v)) and not (p.integer and "." in v))
        for p in model.parameters
    }
    row = numerics.sweep(model, point, digits=12).row(0).to_dict()
    return {
        "parameters": str([(p.name, p.domain, p.default, p.integer) for p in model.parameters]),
        "unknowns": str([(u.name, u.domain) for u in model.unknowns]),
        "equations": list(model.equations),
        "outputs": list(model.outputs),
        "phases": [phase.name for phase in model.phases],
        "boundaries": list(model.boundaries),
        "steps": [model.step(step.name).name for step in model.steps],
        "solution": {key: row[key] for key in ("parameters", "status", "phase", "values")},
    }


def describe_api():
    return {p.__name__: {name: describe_name(getattr(p, name)) for name in p.__all__} for p in (derive, numerics)}


def model_named(name):
    return derive.load(DATA / "models" / name if name.endswith(".toml") else name)


def assert_kept(old, new, where=""):
    """There may be more keys, and more outputs, steps or arguments if they come last. Arguments need defaults.

    A model that had no phases may gain some, and its one answer is then the regular phase.
    """
    if isinstance(old, dict):
        for key, inner in old.items():
            assert key in new, f"{where} {key}"
            assert_kept(inner, new[key], f"{where} {key}")
    elif isinstance(old, list) and old and isinstance(old[0], list):
        kept = [[name, kind, before[2] and default] for (name, kind, default), before in zip(new, old, strict=False)]
        assert kept == old and all(default or kind == "VAR_KEYWORD" for _, kind, default in new[len(old) :]), where
    elif where.endswith(("outputs", "steps")) or (old == [] and where.endswith(("phases", "boundaries"))):
        assert new[: len(old)] == old, where
    else:
        assert new == old or (where.endswith("phase") and (old, new) == (None, "regular")), where


RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted((DATA / "releases").glob("*.json"))}


@pytest.mark.parametrize("release", RELEASES)
def test_the_python_names_and_their_signatures(release):
    assert_kept(RELEASES[release]["python"], describe_api())


@pytest.mark.parametrize("release", RELEASES)
def test_the_commands_flags_and_json_keys(release):
    assert_kept(RELEASES[release]["commands"], describe_commands())


@pytest.mark.parametrize(("release", "name"), [(r, name) for r in RELEASES for name in RELEASES[r]["models"]])
def test_the_catalogue_and_the_stored_model_files(release, name):
    assert_kept(RELEASES[release]["models"][name], describe_model(model_named(name)))


def test_the_stored_certificates_and_networks_open_whole():
    assert all(numerics.check(path).valid != ("false" in path.name) for path in (DATA / "certificates").iterdir())
    for path in DATA.glob("network-v*.json"):
        assert numerics.load_network(path).to_dict() == json.loads(path.read_text())


if __name__ == "__main__":
    names = [*(model.name for model in derive.models()), *sorted(path.name for path in (DATA / "models").iterdir())]
    models = {name: describe_model(model_named(name)) for name in names}
    parts = {"python": describe_api(), "commands": describe_commands(), "models": models}
    lines = (",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in part.items()) for part in parts.values())
    print("{" + ",\n".join(f'"{name}": {{\n{text}\n}}' for name, text in zip(parts, lines, strict=True)) + "}")
