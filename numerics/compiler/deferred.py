"""Float64 programs that follow their graph step by step at first, and are compiled only once they are used often.

Writing and compiling a line of Python takes as long as running it about fifteen times on a short array. Most of a
model's programs, such as those that estimate errors, run only once or twice in a command. So a deferred program begins
by walking through its list of operations. The compiled form does the same operations in the same order, so the results
do not depend on which form runs.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from numerics.compiler.emission import Primitives, Program, compile_graph, constant_parts
from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands, schedule

_MOST_WALKS = 16
"""After so many calls, walking has cost about as much extra as compiling does."""
_ENTRIES_PER_WALK = 1000
"""Not working in place on so many entries costs about as much as one more walk."""

_OPERATORS: Primitives = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negate": operator.neg,
}


class _Step(NamedTuple):
    """A function of some nodes' values. It gives one node's value, or those of a list of nodes."""

    function: Callable[..., Any]
    arguments: Sequence[Node]
    results: Node | list[Node]
    last_used: list[Node]
    """The nodes that no later step needs. Freeing their arrays keeps a block in the processor's cache."""


class Deferred:
    """The program from the inputs' values to the outputs', as `compile_graph` gives it, at a fixed precision."""

    def __init__(
        self, graph: Graph, inputs: list[Node], outputs: list[Node], primitives: Primitives, in_place: bool = False
    ) -> None:
        self._in_place = in_place
        self._graph = graph
        self._inputs = inputs
        self._outputs = outputs
        self._primitives = primitives
        self._integrators: dict[tuple[Node, ...], Callable[..., Any]] = {}
        self._walks = 0

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        if self._walks >= _MOST_WALKS:
            return self._compiled(*inputs)
        self._walks += 1
        if self._in_place:
            self._walks += max((getattr(value, "size", 1) for value in inputs), default=0) // _ENTRIES_PER_WALK
        return _walk(self._steps, self._constants | dict(zip(self._inputs, inputs, strict=True)), self._outputs)

    @cached_property
    def _constants(self) -> dict[Node, Any]:
        nodes = constant_parts(self._graph, set(self._inputs), self._outputs)
        return dict(zip(nodes, _walk(self._steps_between([], nodes), {}, nodes), strict=True))

    @cached_property
    def _steps(self) -> list[_Step]:
        return self._steps_between([*self._inputs, *self._constants], self._outputs)

    def _steps_between(self, inputs: list[Node], outputs: list[Node]) -> list[_Step]:
        graph = self._graph
        needed_later = set(outputs)
        steps = []
        for task in reversed(schedule(graph, inputs, outputs)):
            arguments: Sequence[Node]
            results: Node | list[Node]
            if isinstance(task, Integrands):
                function = self._integrator(task)
                arguments = task.inputs
                results = task.members
            else:
                function = self._function(task)
                arguments = graph.operations[task].arguments
                results = task
            steps.append(_Step(function, arguments, results, list(set(arguments) - needed_later)))
            needed_later.update(arguments)
        return steps[::-1]

    def _function(self, node: Node) -> Callable[..., Any]:
        name, _, value = self._graph.operations[node]
        if name == "number":
            return partial(self._primitives[name], value)
        if name == "table":
            return partial(self._primitives[name], self._graph.entries_of(node))
        return _OPERATORS[name] if name in _OPERATORS else self._primitives[name]

    def _integrator(self, integrands: Integrands) -> Callable[..., Any]:
        """The function for a group of integrals. Both forms share it, since it keeps programs of its own."""
        members = tuple(integrands.members)
        if members not in self._integrators:
            is_list = self._graph.operations[integrands.inputs[0]].name == "table"
            self._integrators[members] = self._primitives["summer" if is_list else "integrator"](integrands)
        return self._integrators[members]

    @cached_property
    def _compiled(self) -> Program:
        primitives = {**self._primitives, "summer": self._integrator, "integrator": self._integrator}
        return compile_graph(self._graph, self._inputs, self._outputs, primitives, self._in_place)


def _walk(steps: list[_Step], values: dict[Node, Any], outputs: list[Node]) -> tuple[Any, ...]:
    """The outputs after the steps, which begin from some nodes' `values` and add to them."""
    value_of = values.__getitem__
    for function, arguments, results, last_used in steps:
        computed = function(*map(value_of, arguments))
        if isinstance(results, list):
            values.update(zip(results, computed, strict=True))
        else:
            values[results] = computed
        for node in last_used:
            del values[node]
    return tuple(map(value_of, outputs))
