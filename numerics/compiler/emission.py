"""A graph to a straight-line Python function.

The source holds only numbered variables and the names of primitives, never a user's text.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from derive.terms.precision import check_precision
from derive.terms.term import symbol
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering
from numerics.compiler.scheduling import Integrands, schedule

Primitives = Mapping[str, Callable[..., Any]]
Program = Callable[..., tuple[Any, ...]]

_INFIX = {"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "negate": "-{}"}


def compile_graph(graph: Graph, inputs: list[Node], outputs: list[Node], primitives: Primitives) -> Program:
    """The function from the inputs' values to the outputs'. Its `__doc__` is its source.

    What does not depend on the inputs is computed once for each precision.
    """
    given = set(inputs)
    needed = graph.needed_by(outputs, given)
    unsigned = (node for node in needed if node not in given and graph.operations[node].name != "negate")
    fixed = {node for node in unsigned if graph.newest_input(node) < 0 and not graph.free(node)}
    used = {
        *outputs,
        *(a for node in needed if node not in fixed and node not in given for a in graph.operations[node].arguments),
    }
    constants = sorted(used & fixed)
    namespace: dict[str, Any] = {"__builtins__": {}, **primitives}
    namespace |= {f"c{node}": graph.constant_of(node) for node in graph.needed_by(constants)}
    source = _source(graph, "constants", [], constants, namespace)
    source += "\n" + _source(graph, "formula", inputs + constants, outputs, namespace)
    exec(compile(source, "<generated formula>", "exec"), namespace)
    formula, precision = namespace["formula"], primitives["precision"]

    @lru_cache(maxsize=16)
    def constants_at(bits: int) -> Any:
        values = namespace["constants"]()
        check_precision()
        return values

    def program(*values: Any) -> tuple[Any, ...]:
        results: tuple[Any, ...] = formula(*values, *constants_at(precision()))
        return results

    compiled: Program = program if constants else formula
    compiled.__doc__ = source
    return compiled


def with_definitions(own: Primitives) -> Primitives:
    """A back end's own primitives, and each other function in the table that it can compute from its definition."""
    table, x = dict(own), symbol("x")
    for name in (name for name, function in FUNCTIONS.items() if function.definition and name not in own):
        graph = Graph()
        value = Lowering(graph, {x: graph.input()})(filled(FUNCTIONS[name].definition, x))
        if all(operation.name in (*table, *_INFIX, "input") for operation in graph.operations):
            program = compile_graph(graph, [graph.newest_input(value)], [value], table)
            table[name] = partial(lambda compiled, argument: compiled(argument)[0], program)
    return table


def with_sums(own: Primitives) -> Primitives:
    """With means over a list, for a back end that takes one number at a time."""

    def summer(integrands: Integrands) -> Callable[..., list[Any]]:
        bodies = compile_graph(integrands.graph, [integrands.variable, *integrands.given], integrands.bodies, whole)
        return lambda table, _lower, _upper, *given: [
            sum(row) / len(table) for row in zip(*(bodies(k, *given) for k in range(len(table))), strict=True)
        ]

    whole: Primitives = {**own, "table": lambda *entries: entries, "pick": lambda k, table: table[k], "summer": summer}
    return whole


def _source(graph: Graph, function: str, inputs: list[Node], outputs: list[Node], namespace: dict[str, Any]) -> str:
    tasks = schedule(graph, inputs, outputs)
    uses = [task.inputs if isinstance(task, Integrands) else graph.operations[task].arguments for task in tasks]
    kept = set(outputs)
    last_use = {argument: index for index, arguments in enumerate(uses) for argument in arguments}
    names = {node: f"x{position}" for position, node in enumerate(inputs)}
    lines = [f"def {function}({', '.join(names.values())}):"]
    # Reusing names frees each array as soon as it is done with, which keeps a block in the cache.
    spare: list[str] = []
    for index, (task, arguments) in enumerate(zip(tasks, uses, strict=True)):
        values = [names[argument] for argument in arguments]
        spare += {names[a] for a in arguments if last_use[a] == index and a not in kept}
        for node in task.members if isinstance(task, Integrands) else (task,):
            names[node] = spare.pop() if spare else f"v{node}"
        if isinstance(task, Integrands):
            name, target = f"integrals{task.members[0]}", "".join(f"{names[node]}, " for node in task.members)
            is_list = graph.operations[task.inputs[0]].name == "table"
            namespace[name] = namespace["summer" if is_list else "integrator"](task)
        else:
            name, target = graph.operations[task].name, names[task]
            values = [f"c{task}"] if name == "number" else values
        formula = _INFIX[name].format(*values) if name in _INFIX else f"{name}({', '.join(values)})"
        lines.append(f"    {target} = {formula}")
    lines.append(f"    return ({''.join(f'{names[output]}, ' for output in outputs)})")
    return "\n".join(lines)
