"""Prints parts of the compiler's graph as the source code of functions, for a solver in Python, MATLAB or R.

The command `derive export` writes a model's fixed-point equations and outputs as one file that solves them without this
package, so that a researcher can share it or call it from other code. This module writes the part of that file that
depends on the model. A `Language` has the templates for one language's syntax.

The graph stores a model's formulas as elementary operations (primitives), with each shared subformula once. A node is
printed inside the formula that uses it, unless it has a name, is used twice or is long. Then it gets a variable and a
line of its own. For example, exp(a)·(1 + exp(a)) is printed as "t1 = exp(a)" and then "t1 * (1 + t1)".

A Gaussian integral becomes a call of the quadrature in the runtime, the fixed part of every file (see `runtimes/`). Its
integrands are printed as further functions of z, the variable of integration, and `given`, the values that they take
from outside the integral. An `Integrands` task is a group of integrals over one measure. Its `members` are the
integrals' nodes, and its `bodies` are their integrands.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from derive.errors import InputError
from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands, schedule
from numerics.quadrature.bounds.programs import Bounds, along_stretch, beyond_edge
from numerics.quadrature.features import Features
from numerics.solver_files.languages import ALIASES, HELPERS, Language
from numerics.support.float64 import UNIT, nearest_float

# How tightly a formula binds, from the loosest up. One that binds more loosely than its place needs gets parentheses.
_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {"add": ("+", _SUM), "subtract": ("-", _SUM), "multiply": ("*", _PRODUCT), "divide": ("/", _PRODUCT)}

_LONGEST_INLINE_FORMULA = 55
_LONGEST_ROW_OF_ITEMS = 90
_OWN_VARIABLES = ("p", "x", "z", "given", "out", "np")
_ERROR_ESTIMATE = re.compile(r".*\b(rounding|bounds)\d+.*[:{)]\n")  # the first line of such a function
_FINITE_LIMITS = {"0", "1", "-1"}  # as the limits of an integral are printed


class _Code(NamedTuple):
    """A formula's source text, and how tightly it binds."""

    text: str
    binding: int = _ATOM


class _FunctionBody:
    """The assignments of one function, with the names of the variables that they have taken."""

    def __init__(self, language: Language, reserved: set[str]) -> None:
        self.lines: list[str] = []
        self._language = language
        self._taken = set(reserved)
        self._temporaries = (f"t{number}" for number in count(1))

    def assign(self, text: str, wished_name: str = "") -> _Code:
        """Give a formula a new variable, with the name that the user gave it if every language can take that."""
        is_valid = re.fullmatch(r"[A-Za-z]\w{0,40}", wished_name, re.ASCII)
        looks_like_a_function = re.fullmatch(r"[a-z]{5,}\d+", wished_name)  # the file's own are such as outputs3
        name = wished_name if is_valid and not looks_like_a_function else next(self._temporaries)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self.lines.append(self._language.assign.format(name, text))
        return _Code(name)


class Listing:
    """The generated functions of one file, which `str` gives as source text."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self.has_integrals = False
        self._functions: list[str] = []
        self._helpers: dict[str, str] = {}  # the source of each primitive that the file must define, by its name
        self._handles: dict[str, str] = {}  # the functions of z and `given`, by their bodies
        self._numbers = count(1)
        self._reserved = _reserved_names(language)

    def __str__(self) -> str:
        """The functions' source. The long estimates of rounding and bounds on tails come last."""
        functions = [*self._functions, *self._helpers.values()]
        return "\n\n\n".join(sorted(functions, key=lambda text: bool(_ERROR_ESTIMATE.match(text))))

    def fresh(self, stem: str) -> str:
        """A new name for a function: the stem and a number."""
        return f"{stem}{next(self._numbers)}"

    def add(self, name: str, arguments: str, lines: Iterable[str], first: bool = False) -> str:
        """Add a function to the end of the file, or if `first` to its top, and return the function's name."""
        function = self._function(name, arguments, lines)
        if first:
            self._functions.insert(0, function)
        else:
            self._functions.append(function)
        return name

    def _function(self, name: str, arguments: str, lines: Iterable[str]) -> str:
        return "\n".join(self.block(self.language.function.format(name, arguments), lines))

    def block(self, opening: str, lines: Iterable[str]) -> list[str]:
        """Lines indented under an opening line, and closed if the language closes its blocks."""
        block = [opening, *(textwrap.indent(line, "    ") for line in lines)]
        if self.language.end:
            block.append(self.language.end)
        return block

    def joined(self, template: str, items: Iterable[str]) -> str:
        """Items with commas between them, put into a template such as "[{}]". A long list takes several lines."""
        rows = [""]
        for item in items:
            if rows[-1] and len(rows[-1]) + len(item) > _LONGEST_ROW_OF_ITEMS:
                rows.append("")
            rows[-1] += f"{item}, "
        line_break = f"{self.language.continued}\n    "
        return template.format(line_break.join(map(str.rstrip, rows)).rstrip(","))

    def number(self, value: Fraction | float) -> str:
        """The literal for the float nearest to a number."""
        nearest = float(nearest_float(value)) if isinstance(value, Fraction) else value
        is_small_integer = nearest.is_integer() and abs(nearest) < 1e6
        text = str(int(nearest)) if is_small_integer else repr(nearest)
        return re.sub("inf|nan", lambda word: self.language.constants[word[0]], text)

    def entries(self, array: str, nodes: Iterable[Node], template: str | None = None) -> dict[Node, str]:
        """Code for nodes that are an array's entries in order, such as p[0] and p[1]. By default it is a vector."""
        template = template or self.language.entry
        return {node: template.format(array, index) for index, node in enumerate(nodes, self.language.first_index)}

    def statements(
        self, graph: Graph, inputs: Mapping[Node, str], outputs: Sequence[Node], names: Mapping[Node, str]
    ) -> tuple[list[str], list[str]]:
        """The code that computes some outputs: the assignments that come first, and then a formula for each output.

        `inputs` has the code for each input node, and `names` the nodes that are to be variables with those names.
        """
        tasks = schedule(graph, list(inputs), list(outputs))
        uses = Counter(outputs)
        for task in tasks:
            uses.update(task.inputs if isinstance(task, Integrands) else graph.operations[task].arguments)
        body = _FunctionBody(self.language, self._reserved)
        known = {}
        for node, text in inputs.items():
            if uses[node]:
                known[node] = body.assign(text, names[node]) if node in names else _Code(text)
        for task in tasks:
            if isinstance(task, Integrands):  # integrals over one measure are computed by one call
                results = body.assign(self._integrals(task, known))
                result_by_body = self.entries(results.text, task.bodies, self.language.member)
                for integral in task.members:
                    known[integral] = _Code(result_by_body[graph.operations[integral].arguments[0]])
                continue
            code = self._code_of(graph, task, known)
            is_name_or_number = re.fullmatch(r"-?[\w.]+", code.text)
            deserves_a_line = task in names or uses[task] > 1 or len(code.text) > _LONGEST_INLINE_FORMULA
            if deserves_a_line and not is_name_or_number:
                code = body.assign(code.text, names.get(task, ""))
            known[task] = code
        return body.lines, [known[node].text for node in outputs]

    def _code_of(self, graph: Graph, node: Node, known: Mapping[Node, _Code]) -> _Code:
        """One operation as a formula, from the code that is `known` for its arguments."""
        name, arguments, value = graph.operations[node]
        language = self.language

        def operand(position: int, binding: int) -> str:
            code = known[arguments[position]]
            return code.text if code.binding >= binding else f"({code.text})"

        if name in _INFIX:
            sign, binding = _INFIX[name]
            if binding == _PRODUCT:
                sign = language.elementwise + sign
            # The right operand must bind more tightly, so that the operations are done in the graph's order.
            return _Code(f"{operand(0, binding)} {sign} {operand(1, binding + 1)}", binding)
        match name:
            case "number" if value is not None:
                return _Code(self.number(value), _SUM if value < 0 else _ATOM)
            case "unit":  # the relative error of one rounding
                return _Code(repr(float(UNIT)))
            case "tiny":  # what an underflow can lose
                return _Code("1e-305")
            case "negate":
                return _Code(f"-{operand(0, _PRODUCT)}", _SUM)
            case "square":
                return _Code(language.square.format(operand(0, _ATOM)), _PRODUCT)
            case "clamp":  # it only narrows an interval, and leaves a float as it is
                return known[arguments[0]]
            case "table":
                return _Code(self.joined(language.table, map(self.number, graph.entries_of(node))))
            case _ if name in language.constants:
                return _Code(language.constants[name])
        function = self._callable(name)
        return _Code(f"{function}({', '.join(known[argument].text for argument in arguments)})")

    def _callable(self, operation: str) -> str:
        """The name of the function for a primitive. If the language lacks it, a definition is added to the file."""
        language = self.language
        name = ALIASES.get(operation, operation)
        if name in HELPERS:
            arguments, formula = HELPERS[name]
            formula = re.sub(r" ([*/]) ", rf" {language.elementwise}\1 ", formula)
            self._helpers[name] = self._function(name, arguments, [language.give.format(formula)])
        elif name == "counts":
            raise InputError("an exported solver cannot sum over counts inside its integrals; use derive solve")
        elif name not in (*language.natives, "pick"):
            raise InputError(f"an exported solver cannot evaluate {name}; use derive solve for this model")
        return language.natives.get(name, name)

    def _integrals(self, task: Integrands, known: Mapping[Node, _Code]) -> str:
        """Return the call of the runtime that computes a group of integrals, and add the functions that it needs.

        Besides the integrands, those functions are:

        - `position`, the argument of the normal density that weights the integrand, as a function of z;
        - `roughness`, which is large where the integrand changes fast, so that the quadrature puts more points there;
        - `tails`, a bound on the integrands beyond the last point, towards an infinite limit;
        - `stretches`, a bound on them between the last point and a finite limit.
        """
        self.has_integrals = True
        graph = task.graph
        language = self.language
        given = [node for node in task.given if graph.constant_of(node) is None]
        features = Features(task)
        inputs = {task.variable: "z"} | self.entries("given", given, language.member)
        integrands = self._handle("integrands", graph, inputs, task.bodies, language.listing)
        values = self.joined(language.listing, (known[node].text for node in given))
        scale, lower, upper = (known[node].text for node in task.inputs[:3])

        scale_operation = graph.operations[task.inputs[0]]
        if scale_operation.name == "table":  # a mean over a list, and not an integral
            return f"list_means({integrands}, {len(graph.entries_of(task.inputs[0]))}, {values})"
        # An integral is nested in another if it depends on that other's variable of integration.
        is_inside_another = any(map(graph.free, task.members))
        has_finite_limit = bool({lower, upper} & _FINITE_LIMITS)
        is_plain_normal_mean = task.position == task.variable and not has_finite_limit
        if features.has_mixed_curvature or (is_inside_another and not is_plain_normal_mean):
            raise InputError("an exported solver cannot nest these integrals; use derive solve for this model")
        with_inner_at_zero = inputs | dict.fromkeys(features.inner_variables, "0")
        roughness = self._handle("roughness", graph, with_inner_at_zero, [features.roughness])
        tails = self._bounds(beyond_edge(task, task.bodies), task, inputs)
        if is_inside_another:
            return f"normal_means({integrands}, {roughness}, {tails}, {values})"
        position = self._handle("position", graph, inputs, [task.position])
        stretches = tails  # the runtime does not call it unless a limit is finite
        if has_finite_limit:
            stretches = self._bounds(along_stretch(task, task.bodies), task, inputs)
        functions = f"{integrands}, {roughness}, {position}, {tails}, {stretches}"
        return f"integrals({functions}, {scale}, {lower}, {upper}, {values})"

    def _bounds(self, bounds: Bounds, task: Integrands, inputs: Mapping[Node, str]) -> str:
        """Add a function that bounds the integrands where the quadrature has no points, and return how to refer to it.

        Its z has three numbers: the quadrature's last point, the signed scale of the tail or the finite limit, and the
        position at that last point.
        """
        own_inputs = self.entries("z", bounds.inputs[:3])
        # The bounds have a graph of their own, with its own nodes for what the integrands are given.
        for own_node, node in zip(bounds.inputs[3:], task.given, strict=True):
            if node in inputs:
                own_inputs[own_node] = inputs[node]
        return self._handle("bounds", bounds.graph, own_inputs, bounds.outputs, self.language.listing)

    def _handle(
        self, stem: str, graph: Graph, inputs: Mapping[Node, str], outputs: Sequence[Node], template: str = "{}"
    ) -> str:
        """Add a function of z and `given` with these outputs, and return the code that passes it as an argument.

        Its name is the `stem` and a number. Equal functions are written only once.
        """
        lines, formulas = self.statements(graph, inputs, outputs, {})
        result = self.language.give.format(self.joined(template, formulas))
        body = "\n".join([*lines, result])
        if body not in self._handles:
            name = self.add(self.fresh(stem), "z, given", [body])
            self._handles[body] = self.language.handle.format(name)
        return self._handles[body]


def _reserved_names(language: Language) -> set[str]:
    """The names that already mean something in a file, and so cannot be variables: keywords, functions and so on."""
    built_in = [*language.natives.values(), *language.constants.values()]
    called_in_runtime = re.findall(r"\w+(?=\()", language.runtime)
    return {*called_in_runtime, *language.keywords, *HELPERS, *language.natives, *built_in, *_OWN_VARIABLES}
