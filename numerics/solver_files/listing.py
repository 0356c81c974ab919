"""Parts of a graph as functions in another language. A value gets a line of its own if it is used twice or is long."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import count

from derive.errors import InputError
from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands, schedule
from numerics.quadrature.bounds.programs import Bounds, along_stretch, beyond_edge
from numerics.quadrature.features import Features
from numerics.solver_files.languages import ALIASES, HELPERS, Language
from numerics.support.float64 import UNIT, nearest_float

_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {"add": ("+", _SUM), "subtract": ("-", _SUM), "multiply": ("*", _PRODUCT), "divide": ("/", _PRODUCT)}
_LONG, _WIDTH = 55, 110
_ROUNDING = re.compile(r".*\b(rounding|bounds)\d+.*[:{)]\n")

Written = tuple[str, int]
"""A formula, and how tightly it binds."""


class Listing:
    """The functions of one file. Users' names become variables only where they can mean nothing else."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self._functions: list[str] = []
        self._helpers: dict[str, str] = {}
        self._handles: dict[str, str] = {}
        self._numbers, self.has_integrals = count(1), False
        spelled = " ".join([language.runtime, *HELPERS, *language.natives.values(), *language.constants.values()])
        self._reserved = {*re.findall(r"\w+(?=\()", spelled), *language.keywords, *HELPERS, *language.natives}
        self._reserved |= {
            *language.natives.values(),
            *language.constants.values(),
            "p",
            "x",
            "z",
            "given",
            "out",
            "np",
        }

    def __str__(self) -> str:
        """The long estimates of rounding and bounds on tails come last."""
        functions = sorted([*self._functions, *self._helpers.values()], key=lambda text: bool(_ROUNDING.match(text)))
        return "\n\n\n".join(functions)

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def add(self, name: str, arguments: str, lines: Iterable[str], first: bool = False) -> str:
        self._functions.insert(0 if first else len(self._functions), self._function(name, arguments, lines))
        return name

    def _function(self, name: str, arguments: str, lines: Iterable[str]) -> str:
        return "\n".join(self.block(self.language.function.format(name, arguments), lines))

    def block(self, opening: str, lines: Iterable[str]) -> list[str]:
        inside = [textwrap.indent(line, "    ") for line in lines]
        return [opening, *inside, *filter(None, [self.language.end])]

    def joined(self, template: str, items: Iterable[str]) -> str:
        rows = [""]
        for item in items:
            if rows[-1] and len(rows[-1]) + len(item) > _WIDTH - 20:
                rows.append("")
            rows[-1] += f"{item}, "
        return template.format(f"{self.language.continued}\n    ".join(map(str.rstrip, rows)).rstrip(","))

    def number(self, value: Fraction | float) -> str:
        nearest = float(nearest_float(value)) if isinstance(value, Fraction) else value
        text = str(int(nearest)) if nearest.is_integer() and abs(nearest) < 1e6 else repr(nearest)
        return re.sub("inf|nan", lambda word: self.language.constants[word[0]], text)

    def entries(self, array: str, nodes: Iterable[Node], template: str | None = None) -> dict[Node, str]:
        template = template or self.language.entry
        return {node: template.format(array, place) for place, node in enumerate(nodes, self.language.first_index)}

    def statements(
        self, graph: Graph, inputs: Mapping[Node, str], outputs: Sequence[Node], names: Mapping[Node, str]
    ) -> tuple[list[str], list[str]]:
        """The lines that come first, and then a formula for each output."""
        language, lines, taken = self.language, [], set(self._reserved)
        tasks = schedule(graph, list(inputs), list(outputs))
        uses = Counter([*outputs, *(node for task in tasks for node in _arguments(graph, task))])
        temporaries = (f"t{place}" for place in count(1))

        def assigned(text: str, wish: str = "") -> Written:
            # The file's own functions end in digits, and so a user's name that looks like one is passed over.
            usable = re.fullmatch(r"[A-Za-z]\w{0,40}", wish, re.ASCII) and not re.fullmatch(r"[a-z]{5,}\d+", wish)
            name = wish if usable else next(temporaries)
            while name in taken:
                name += "_"
            taken.add(name)
            lines.append(language.assign.format(name, text))
            return name, _ATOM

        known = {n: assigned(text, names[n]) if n in names else (text, _ATOM) for n, text in inputs.items() if uses[n]}
        for task in tasks:
            if isinstance(task, Integrands):
                means, _ = assigned(self._integrals(task, known))
                places = self.entries(means, task.bodies, language.member)
                known |= {member: (places[graph.operations[member].arguments[0]], _ATOM) for member in task.members}
                continue
            known[task] = text, _ = self._written(graph, task, known)
            is_plain = re.fullmatch(r"-?[\w.]+", text)
            if not is_plain and (task in names or uses[task] > 1 or len(text) > _LONG):
                known[task] = assigned(text, names.get(task, ""))
        return lines, [known[node][0] for node in outputs]

    def _written(self, graph: Graph, node: Node, known: Mapping[Node, Written]) -> Written:
        (name, arguments, value), language = graph.operations[node], self.language

        def inside(place: int, binding: int = _SUM) -> str:
            text, own = known[arguments[place]]
            return text if own >= binding else f"({text})"

        if name in _INFIX:
            sign, binding = _INFIX[name]
            return f"{inside(0, binding)} {language.elementwise * binding}{sign} {inside(1, binding + 1)}", binding
        match name:
            case "number" if value is not None:
                return self.number(value), _SUM if value < 0 else _ATOM
            case "unit" | "tiny":
                return repr(float(UNIT)) if name == "unit" else "1e-305", _ATOM
            case "negate":
                return f"-{inside(0, _PRODUCT)}", _SUM
            case "square":
                return language.square.format(inside(0, _ATOM)), _PRODUCT
            case "clamp":
                return known[arguments[0]]
            case "table":
                return self.joined(language.table, map(inside, range(len(arguments)))), _ATOM
            case _ if name in language.constants:
                return language.constants[name], _ATOM
        return f"{self._callable(name)}({', '.join(map(inside, range(len(arguments))))})", _ATOM

    def _callable(self, operation: str) -> str:
        name, language = ALIASES.get(operation, operation), self.language
        if name in HELPERS:
            arguments, formula = HELPERS[name]
            formula = re.sub(r" ([*/]) ", rf" {language.elementwise}\1 ", formula)
            self._helpers[name] = self._function(name, arguments, [language.give.format(formula)])
        elif name == "counts":
            raise InputError("an exported solver cannot sum over counts inside its integrals; use derive solve")
        elif name not in (*language.natives, "pick"):
            raise InputError(f"an exported solver cannot evaluate {name}; use derive solve for this model")
        return language.natives.get(name, name)

    def _integrals(self, task: Integrands, known: Mapping[Node, Written]) -> str:
        """A call that gives the integrals of the bodies, which are functions of their own."""
        graph, language, self.has_integrals = task.graph, self.language, True
        given = [node for node in task.given if graph.constant_of(node) is None]
        features = Features(task)
        inputs = {task.variable: "z"} | self.entries("given", given, language.member)

        def function(stem: str, outputs: Sequence[Node], template: str = "{}", held: Sequence[Node] = ()) -> str:
            return self._handle(stem, graph, inputs | dict.fromkeys(held, "0"), outputs, template)

        def bounding(bounds: Bounds) -> str:
            places = self.entries("z", bounds.inputs[:3])
            own = {new: inputs[node] for new, node in zip(bounds.inputs[3:], task.given, strict=True) if node in inputs}
            return self._handle("bounds", bounds.graph, places | own, bounds.outputs, language.listing)

        bodies = function("integrands", task.bodies, language.listing)
        values = self.joined(language.listing, (known[node][0] for node in given))
        scale, lower, upper = (known[node][0] for node in task.inputs[:3])
        if (table := graph.operations[task.inputs[0]]).name == "table":
            return f"list_means({bodies}, {len(table.arguments)}, {values})"
        is_inner = any(map(graph.free, task.members))
        is_whole_line = task.position == task.variable and not {lower, upper} & {"0", "1", "-1"}
        if features.has_mixed_curvature or (is_inner and not is_whole_line):
            raise InputError("an exported solver cannot nest these integrals; use derive solve for this model")
        roughness = function("roughness", [features.roughness], held=features.inner_variables)
        tails = bounding(beyond_edge(task, task.bodies))
        if is_inner:
            return f"normal_means({bodies}, {roughness}, {tails}, {values})"
        position = function("position", [task.position])
        has_limit = bool({lower, upper} & {"0", "1", "-1"})
        stretches = bounding(along_stretch(task, task.bodies)) if has_limit else tails
        functions = f"{bodies}, {roughness}, {position}, {tails}, {stretches}"
        return f"integrals({functions}, {scale}, {lower}, {upper}, {values})"

    def _handle(
        self, stem: str, graph: Graph, inputs: Mapping[Node, str], outputs: Sequence[Node], template: str
    ) -> str:
        """A function of z and given, which is written only once however often it is needed."""
        lines, formulas = self.statements(graph, inputs, outputs, {})
        result = self.language.give.format(self.joined(template, formulas))
        if (text := "\n".join([*lines, result])) not in self._handles:
            self._handles[text] = self.language.handle.format(self.add(self.fresh(stem), "z, given", [text]))
        return self._handles[text]


def _arguments(graph: Graph, task: Node | Integrands) -> Sequence[Node]:
    return task.inputs if isinstance(task, Integrands) else graph.operations[task].arguments
