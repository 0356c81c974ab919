"""The compiler's last stage: from a graph of operations to a straight-line Python function, called a *program*.

The solvers evaluate a model's equations and their derivatives many times: in float64 for speed, and in high precision
or interval arithmetic for digits and proofs. Substituting into SymPy formulas would be far too slow. So the formulas
are stored as a graph of elementary operations, with each shared subformula once, and that graph is turned into code.

Each operation, or *node*, becomes one line of source. Sums and products use Python's operators, and all else calls a
*primitive* by name. A *back end* is a table of primitives for one kind of number, so the same graph gives programs for
NumPy, mpmath and Arb. Besides functions such as `exp`, the table has `number` (from a fraction), `precision` (the bits
in use), and `integrator` and `summer`, which make the function that evaluates a group of integrals or of means.

For example, with the input `x0`, the formula sin(exp(x0)) becomes the lines `x0 = exp(x0)` and `x0 = sin(x0)`: a
variable is reused once its value is no longer needed. The source contains only numbered variables and the names of
primitives, never a user's text.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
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
_IN_PLACE = {"add": "+=", "subtract": "-=", "multiply": "*=", "divide": "/="}
_MARKS = ("clamp", "counts")  # these may return their very argument


def compile_graph(
    graph: Graph, inputs: list[Node], outputs: list[Node], primitives: Primitives, in_place: bool = False
) -> Program:
    """The function from the inputs' values to the outputs'. Its `__doc__` is its source.

    What does not depend on the inputs is computed once for each precision. With `in_place`, arithmetic overwrites an
    array of its own that is no longer needed. That is faster, but all arrays must then have one shape.
    """
    constants = constant_parts(graph, set(inputs), outputs)
    namespace: dict[str, Any] = {"__builtins__": {}, **primitives}
    source = _source(graph, "constants", [], constants, namespace)
    source += "\n" + _source(graph, "formula", inputs + constants, outputs, namespace, in_place)
    exec(compile(source, "<generated formula>", "exec"), namespace)
    formula = namespace["formula"]
    precision = primitives["precision"]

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


def constant_parts(graph: Graph, inputs: set[Node], outputs: list[Node]) -> list[Node]:
    """The nodes to compute once in advance: the largest parts of the formula that are constant.

    A node is constant if it depends on no input and on no variable of integration. It is listed if it is an output, or
    an argument of a node that is computed on every call.
    """
    constant = set()
    used = set(outputs)
    for node in graph.needed_by(outputs, inputs):
        if node in inputs:
            continue
        name, arguments, _ = graph.operations[node]
        # A negation stays in the formula, since an integral is given its constants without their signs.
        # `newest_input` is negative if a node uses no input, and `free` is 0 if it uses no variable of integration.
        if name != "negate" and graph.newest_input(node) < 0 and not graph.free(node):
            constant.add(node)
        else:
            used.update(arguments)
    return sorted(used & constant)


def with_definitions(own: Primitives) -> Primitives:
    """Complete a back end's table with the functions that it lacks but can build, such as sigmoid from exp."""
    table = dict(own)
    x = symbol("x")
    for name, function in FUNCTIONS.items():
        if name in own or not function.definition:
            continue
        graph = Graph()
        argument = graph.input()
        value = Lowering(graph, {x: argument})(filled(function.definition, x))
        if all(operation.name in (*table, *_INFIX, "input") for operation in graph.operations):
            table[name] = partial(_only_result, compile_graph(graph, [argument], [value], table))
    return table


def _only_result(program: Program, argument: Any) -> Any:
    return program(argument)[0]


def with_sums(own: Primitives) -> Primitives:
    """Add the primitives for means over a list to a back end that takes one number at a time.

    `table` makes the list, `pick` takes one entry, and `summer` averages the integrands over all entries.
    """

    def summer(integrands: Integrands) -> Callable[..., list[Any]]:
        bodies = compile_graph(integrands.graph, [integrands.variable, *integrands.given], integrands.bodies, whole)

        def means(listed: tuple[Any, ...], _lower: Any, _upper: Any, *given: Any) -> list[Any]:
            by_entry = (bodies(index, *given) for index in range(len(listed)))
            return [sum(values) / len(listed) for values in zip(*by_entry, strict=True)]

        return means

    def table(entries: tuple[Fraction, ...]) -> tuple[Any, ...]:
        return tuple(map(own["number"], entries))

    whole: Primitives = {**own, "table": table, "pick": lambda k, listed: listed[k], "summer": summer}
    return whole


def _overwritable(graph: Graph, tasks: list[Node | Integrands]) -> set[Node]:
    """The nodes whose values are new arrays to which nothing else refers."""
    if any(isinstance(task, Integrands) for task in tasks):  # an integrator may change shapes, or keep its inputs
        return set()
    operations = {task: graph.operations[task] for task in tasks if not isinstance(task, Integrands)}
    new = {node for node, operation in operations.items() if operation.name in (*_INFIX, "divide", "square", "abs")}
    return new.difference(*(operation.arguments for operation in operations.values() if operation.name in _MARKS))


def _source(
    graph: Graph,
    function: str,
    inputs: list[Node],
    outputs: list[Node],
    namespace: dict[str, Any],
    in_place: bool = False,
) -> str:
    """The source of a function from the inputs to the outputs. Its integrators are added to the `namespace`."""
    tasks = schedule(graph, inputs, outputs)
    uses = [task.inputs if isinstance(task, Integrands) else graph.operations[task].arguments for task in tasks]
    kept = set(outputs)
    last_use = {argument: index for index, arguments in enumerate(uses) for argument in arguments}
    names = {node: f"x{position}" for position, node in enumerate(inputs)}
    lines = [f"def {function}({', '.join(names.values())}):"]
    # Reusing names frees each array as soon as it is done with, which keeps a block in the cache.
    spare: list[str] = []
    overwritable = _overwritable(graph, tasks) - kept if in_place else set()
    for index, (task, arguments) in enumerate(zip(tasks, uses, strict=True)):
        values = [names[argument] for argument in arguments]
        spare += {names[a] for a in arguments if last_use[a] == index and a not in kept}
        if overwritable and not isinstance(task, Integrands) and (name := graph.operations[task].name) in _IN_PLACE:
            sides = (0, 1) if name in ("add", "multiply") else (0,)
            free = [side for side in sides if arguments[side] in overwritable and last_use[arguments[side]] == index]
            if free:
                names[task] = values[free[0]]
                spare.remove(names[task])
                lines.append(f"    {names[task]} {_IN_PLACE[name]} {values[1 - free[0]]}")
                continue
        results = task.members if isinstance(task, Integrands) else [task]
        for node in results:
            names[node] = spare.pop() if spare else f"v{node}"
        if isinstance(task, Integrands):
            name = f"integrals{task.members[0]}"
            target = "".join(f"{names[node]}, " for node in task.members)
            is_list = graph.operations[task.inputs[0]].name == "table"
            namespace[name] = namespace["summer" if is_list else "integrator"](task)
        else:
            name = graph.operations[task].name
            target = names[task]
            if name in ("number", "table"):  # the exact fractions are in the namespace
                namespace[f"c{task}"] = graph.constant_of(task) if name == "number" else graph.entries_of(task)
                values = [f"c{task}"]
        formula = _INFIX[name].format(*values) if name in _INFIX else f"{name}({', '.join(values)})"
        lines.append(f"    {target} = {formula}")
    returned = "".join(f"{names[output]}, " for output in outputs)
    lines.append(f"    return ({returned})")
    return "\n".join(lines)
