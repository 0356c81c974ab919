"""What the manual of a release shows keeps working, and the files that it stored keep opening. Nothing else is pinned.

`data/releases` has a record of each release. To record one, bring `SHOWN` up to date with its manual, run
`python tests/test_compatibility.py > COMMIT.json` on it, and move that file there.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import shlex
import tempfile
from enum import Enum

import pytest
import typer
from helpers.paths import DATA

import derive
import numerics
from numerics.cli.commands import app
from numerics.cli.main import main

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
FLOAT64_MODELS = ("poisson-regression", "bayes:lasso", "bayes:soft-svm", "releases/ten-classes.toml")

WRITERS = "to_text to_latex to_markdown"
STORED = f"{WRITERS} to_dict to_json"
TABLES = f"{WRITERS} to_html to_csv to_macros to_json plot simulate"
SHOWN = {
    "Model": "equations outputs symbols step steps title",
    "Estimator": "()",
    "Interval": "()",
    "Spectrum": "barron_norm",
    "Solution": f"{STORED} status phase enclosures written",
    "Simulation": f"{STORED} status",
    "Table": f"{TABLES} status row to_pandas",
    "Comparison": TABLES,
    "Boundaries": f"{WRITERS} rows",
    "Verification": f"{WRITERS} claim verdict message counterexample remaining save_certificate",
    "Check": f"{WRITERS} valid",
    "Expanded": "status message formula where terms to_text to_latex to_dict to_json",
    "Formula": "status message formula where is_best to_text to_latex to_dict to_json",
    "BarronNorms": "barron_norm mass",
    "Network": f"{WRITERS} units save plot to_onnx",
    "NetworkRegressor": "() fit predict",
    "Widths": f"{WRITERS} slopes plot",
}
"""The members of each class that the manual or its examples show, with "()" for a constructor that they call."""


def signature_of(function):
    parameters = inspect.signature(function).parameters.values()
    # A dataclass's default objects have no stable text.
    plain = (bool, int, float, str, type(None), tuple)
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default) if type(p.default) in plain else "..."]
        for p in parameters
    ]


def describe_member(owner, name):
    """Its signature or "attribute", and None if the class has no such member."""
    if name == "()":
        return signature_of(owner)
    member = getattr(owner, name, None)
    if inspect.isfunction(member):
        return signature_of(member)
    fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
    return "attribute" if hasattr(owner, name) or any(field.name == name for field in fields) else None


def describe_name(name, value):
    if not inspect.isclass(value):
        return {"()": signature_of(value)}
    if issubclass(value, Enum):
        return {member.value: "value" for member in value}
    members = {member: describe_member(value, member) for member in SHOWN.get(name, "").split()}
    assert None not in members.values(), (name, members)
    return members


def keys_of(value):
    if isinstance(value, list):
        return keys_of(value[0]) if value else {}
    return {key: keys_of(inner) for key, inner in value.items()} if isinstance(value, dict) else {}


def printed_json(line):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main([*shlex.split(line), "--json"])
    return json.loads(output.getvalue())


def describe_commands():
    flags = {
        name: {flag: "flag" for p in command.params for flag in p.opts if flag.startswith("-")}
        for name, command in typer.main.get_command(app).commands.items()
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        keys = {line: keys_of(printed_json(line)) for line in JSON_COMMANDS}
    return {"flags": flags, "keys": keys, "parameters": describe_parameters()}


def plain_point(model):
    """A point with unequal classes, or with counts that are not large."""
    if model.name == "poisson-regression":
        return {"delta": "2", "lambda": "2", "gamma": "0.3", "beta0": "0"}
    return {
        p.name: next(v for v in TRIED_VALUES if p.domain.contains(float(v)) and not (p.integer and "." in v))
        for p in model.parameters
    }


def describe_model(name, point):
    """A model's values at a point, and the names by which its formulas are looked up."""
    model = model_named(name)
    if name in FLOAT64_MODELS:
        formulas = {}
        digits = 6
    else:
        formulas = {"equations": dict.fromkeys(model.equations, "name"), "steps": {s.name: "name" for s in model.steps}}
        digits = 12
    row = numerics.sweep(model, point, digits=digits).row(0).to_dict()
    solution = {key: row[key] for key in ("parameters", "status", "phase", "values")}
    return {"point": point, "outputs": list(model.outputs), **formulas, "solution": solution}


def describe_api():
    return {
        package.__name__: {name: describe_name(name, getattr(package, name)) for name in package.__all__}
        for package in (derive, numerics)
    }


def describe_parameters():
    """The domains and the defaults that `derive models` lists, in their order."""
    return {
        model["name"]: "; ".join(
            f"{name} in {p['domain']}, default {p['exact_default']}, integer {p['integer']}"
            for name, p in model["parameters"].items()
        )
        for model in printed_json("models")["models"]
    }


def model_named(name):
    return derive.load(DATA / name if name.endswith(".toml") else name)


def assert_call_kept(old, new, where):
    """Every call of the old signature means the same: an argument keeps its default, and its place if it has one."""
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("POSITIONAL"):
            assert new[place][:2] == [name, kind], f"{where} {name}"
        (new_default,) = (argument[2] for argument in new if argument[0] == name)
        # With digits=None a result has 15 digits where it can, which a test below pins.
        is_left_open = (name, default, new_default) == ("digits", "15", "None")
        assert default in (None, new_default) or is_left_open, f"{where} {name}"
    old_names = {name for name, _, _ in old}
    assert all(default or kind == "VAR_KEYWORD" for name, kind, default in new if name not in old_names), where


def assert_kept(old, new, where=""):
    """There may be more keys, and more outputs if they come last, and more arguments if they have defaults.

    A model that had no phases may gain some, and its one answer is then the regular phase.
    """
    if isinstance(old, dict):
        for key, inner in old.items():
            assert key in new, f"{where} {key}"
            assert_kept(inner, new[key], f"{where} {key}")
    elif isinstance(old, list) and old and isinstance(old[0], list):
        assert_call_kept(old, new, where)
    elif where.endswith("outputs"):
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
    recorded = RELEASES[release]["models"][name]
    assert_kept(recorded, describe_model(name, recorded["point"]))


def test_a_solution_has_15_digits_by_default():
    assert numerics.solve("svm-threshold", {"mu": 1}).to_dict()["digits"] == 15


def test_the_stored_certificates_and_networks_open_whole():
    assert all(numerics.check(path).valid != ("false" in path.name) for path in (DATA / "certificates").iterdir())
    for path in DATA.glob("network-v*.json"):
        assert numerics.load_network(path).to_dict() == json.loads(path.read_text())


def test_a_stored_network_has_the_attributes_that_the_manual_shows():
    saved = json.loads((DATA / "network-v2-fitted.json").read_text())
    fitted = numerics.load_network(DATA / "network-v2-fitted.json")
    assert (fitted.lambda_, fitted.inputs_used) == (saved["lambda"], saved["inputs_used"])
    assert (fitted.units, fitted.held_out_error) == (len(saved["outer"]), float(saved["held_out_error"]))
    saved = json.loads((DATA / "network-v1.json").read_text())
    built = numerics.load_network(DATA / "network-v1.json")
    assert (built.l2_error, list(built.bounds)) == (float(saved["l2_error"]), list(saved["bounds"]))


if __name__ == "__main__":
    files = sorted(f"models/{path.name}" for path in (DATA / "models").iterdir())
    names = [*(model.name for model in derive.models()), *files]
    models = {name: describe_model(name, plain_point(model_named(name))) for name in [*names, *FLOAT64_MODELS]}
    parts = {"python": describe_api(), "commands": describe_commands(), "models": models}
    lines = (",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in part.items()) for part in parts.values())
    print("{" + ",\n".join(f'"{name}": {{\n{text}\n}}' for name, text in zip(parts, lines, strict=True)) + "}")
