"""A graph to a straight-line Python function.

The source holds only numbered variables and the names of primitives, never a user's text.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from numerics.backends.graph import Graph, Node

Primitives = Mapping[str, Callable[..., Any]]
Program = Callable[..., tuple[Any, ...]]

_INFIX = {"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "negate": "-{}"}


def compile_graph(graph: Graph, inputs: list[Node], outputs: list[Node], primitives: Primitives) -> Program:
    """The function from the inputs' values to the outputs'. Its `__doc__` is its source.

    What does not depend on the inputs is computed once for each precision.
    """
    varying = [node for node in graph.needed_by(outputs) if graph.newest_input(node) >= 0]
    used = {*outputs, *(argument for node in varying for argument in graph.operations[node].arguments)}
    constants = sorted(node for node in used if graph.newest_input(node) < 0)
    numbers = {f"c{node}": graph.constant_of(node) for node in graph.needed_by(constants)}
    source = _source(graph, "constants", [], constants) + "\n" + _source(graph, "formula", inputs + constants, outputs)
    namespace: dict[str, Any] = {"__builtins__": {}, **primitives, **numbers}
    exec(compile(source, "<generated formula>", "exec"), namespace)
    formula, precision = namespace["formula"], primitives["precision"]
    constants_at = lru_cache(maxsize=16)(lambda bits: namespace["constants"]())

    def program(*values: Any) -> tuple[Any, ...]:
        results: tuple[Any, ...] = formula(*values, *constants_at(precision()))
        return results

    program.__doc__ = source
    return program


def _source(graph: Graph, function: str, inputs: list[Node], outputs: list[Node]) -> str:
    given = set(inputs)
    nodes = [node for node in graph.needed_by(outputs, given) if node not in given]
    kept = set(outputs)
    last_use = {argument: node for node in nodes for argument in graph.operations[node].arguments}
    names = {node: f"x{position}" for position, node in enumerate(inputs)}
    lines = [f"def {function}({', '.join(names.values())}):"]
    # Reusing names frees each array as soon as it is done with, which keeps a block in the cache.
    spare: list[str] = []
    for node in nodes:
        name, arguments, _ = graph.operations[node]
        values = [names[argument] for argument in arguments] if name != "number" else [f"c{node}"]
        spare += {names[a] for a in arguments if last_use[a] == node and a not in kept}
        names[node] = spare.pop() if spare else f"v{node}"
        formula = _INFIX[name].format(*values) if name in _INFIX else f"{name}({', '.join(values)})"
        lines.append(f"    {names[node]} = {formula}")
    lines.append(f"    return ({''.join(f'{names[output]}, ' for output in outputs)})")
    return "\n".join(lines)
