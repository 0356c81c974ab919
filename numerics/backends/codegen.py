"""A graph to a straight-line Python function.

The source holds only numbered variables and the names of primitives, never a user's text.
"""

from collections.abc import Callable, Mapping
from typing import Any

from numerics.backends.graph import Graph, Node

Primitives = Mapping[str, Callable[..., Any]]
Program = Callable[..., tuple[Any, ...]]

_INFIX = {"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "negate": "-{}"}


def compile_graph(graph: Graph, inputs: list[Node], outputs: list[Node], primitives: Primitives) -> Program:
    """The function from the inputs' values to the outputs'. Its `__doc__` is its source."""
    source = _source(graph, inputs, outputs)
    constants = {f"c{node}": graph.constant_of(node) for node in graph.needed_by(outputs)}
    namespace: dict[str, Any] = {"__builtins__": {}, **primitives, **constants}
    exec(compile(source, "<generated formula>", "exec"), namespace)
    program: Program = namespace["program"]
    program.__doc__ = source
    return program


def _source(graph: Graph, inputs: list[Node], outputs: list[Node]) -> str:
    nodes = [node for node in graph.needed_by(outputs) if node not in inputs]
    last_use = {argument: node for node in nodes for argument in graph.operations[node].arguments}
    names = {node: f"x{position}" for position, node in enumerate(inputs)}
    lines = [f"def program({', '.join(names.values())}):"]
    # Reusing names frees each array as soon as it is done with, which keeps a block in the cache.
    spare: list[str] = []
    for node in nodes:
        name, arguments, _ = graph.operations[node]
        values = [names[argument] for argument in arguments] if name != "number" else [f"c{node}"]
        spare += {names[a] for a in arguments if last_use[a] == node and a not in outputs}
        names[node] = spare.pop() if spare else f"v{node}"
        formula = _INFIX[name].format(*values) if name in _INFIX else f"{name}({', '.join(values)})"
        lines.append(f"    {names[node]} = {formula}")
    lines.append(f"    return ({''.join(f'{names[output]}, ' for output in outputs)})")
    return "\n".join(lines)
