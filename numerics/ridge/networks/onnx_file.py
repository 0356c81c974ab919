"""Writing a network with one hidden layer as an ONNX graph, so that other frameworks can run it.

`Network.to_onnx` calls `onnx_bytes`. The graph maps the inputs onto the cube [-1, 1]^d, as x, and then computes

    constant + linear·x + xᵀ·quadratic·x + scale·Σ outer·activation(inner·x - thresholds).

A classifier ends with a sigmoid. A network fitted to data may also clip an input, or pass it through a piecewise linear
curve (its `Maps`). A graph in float32 is refused if rounding would visibly change the predictions.
"""

import json
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

from derive.errors import InputError, quoted
from numerics.ridge.coefficients import MAX_ENTRIES, Coefficients
from numerics.ridge.maps import Maps

# The versions of ONNX's set of operators and of its file format that the file declares.
_OPSET = 14
_FILE_VERSION = 8
_MOST_BLUR = 1e-4
"""The most that float32 may move an input on the cube, or a prediction relative to the size of the network's terms."""


class _GraphBuilder:
    """Collects the nodes and the constants of an ONNX graph whose numbers have the type `dtype`."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        from onnx import helper

        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.tensor_type = helper.np_dtype_to_tensor_dtype(dtype)
        self._dtype = dtype
        self._numbers = count()

    def apply(self, operation: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, and give the name of its output. An input is the name of an earlier value, or numbers."""
        from onnx import helper

        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = name or f"values{next(self._numbers)}"
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def _constant(self, numbers: Any) -> str:
        """Store the numbers, and give their name. Those of an integer array stay whole."""
        from onnx import numpy_helper

        name = f"weights{next(self._numbers)}"
        is_index = isinstance(numbers, np.ndarray) and numbers.dtype.kind == "i"
        array = np.asarray(numbers, np.int64 if is_index else self._dtype)
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def onnx_bytes(network: Coefficients, variables: Sequence[str], dtype: np.dtype[Any], *, is_classifier: bool) -> bytes:
    """The contents of the file. Its graph takes `inputs`, with a point in each row, and gives `predictions`."""
    try:
        from onnx import helper
    except ImportError:
        raise InputError("writing ONNX needs the package onnx; install it, or the extra [onnx]") from None
    if dtype not in (np.float32, np.float64):
        raise InputError(f"an ONNX network cannot hold {dtype}; use float32 or float64")
    quadratic_rows = network.dimension if network.quadratic.nnz else 0
    if network.dimension * max(len(network.outer), quadratic_rows) > 10 * MAX_ENTRIES:
        raise InputError("ONNX holds the weights as full matrices, and these would be too large; save it as JSON")
    if dtype == np.float32:
        _check_single_precision(network, variables)
    graph = _GraphBuilder(dtype)
    total = _without_constant(graph, network)
    if is_classifier:
        graph.apply("Sigmoid", graph.apply("Add", total, network.constant), name="predictions")
    else:
        graph.apply("Add", total, network.constant, name="predictions")
    inputs = helper.make_tensor_value_info("inputs", graph.tensor_type, ["rows", network.dimension])
    predictions = helper.make_tensor_value_info("predictions", graph.tensor_type, ["rows"])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "ridge network", [inputs], [predictions], graph.constants),
        producer_name="sharpbounds",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_FILE_VERSION,
    )
    helper.set_model_props(model, {"variables": json.dumps(list(variables))})
    return bytes(model.SerializeToString())


def _without_constant(graph: _GraphBuilder, network: Coefficients) -> str:
    """Add the nodes for all of the network but its constant, and give the name of their sum."""
    apply = graph.apply
    x = "inputs"
    if network.domain is not None:
        x = apply("Div", apply("Sub", x, network.domain.mean(axis=1)), np.diff(network.domain).ravel() / 2)
    if network.maps is not None:
        x = _mapped(apply, x, network.maps, network.dimension)
    total = apply("MatMul", x, network.linear)
    if network.quadratic.nnz:
        squares = apply("Mul", apply("MatMul", x, network.quadratic.toarray()), x)
        total = apply("Add", total, apply("MatMul", squares, np.ones(network.dimension)))
    if len(network.outer):
        z = apply("Sub", apply("MatMul", x, network.inner.toarray().T), network.thresholds)
        if network.activation == "step":
            units = apply("Cast", apply("Greater", z, 0), to=graph.tensor_type)
        else:
            units = apply("Sigmoid" if network.activation == "sigmoid" else "Relu", z)
        if network.activation == "relu2":
            units = apply("Mul", units, units)
        total = apply("Add", total, apply("MatMul", units, network.scale * network.outer))
    return total


def _mapped(apply: Callable[..., str], scaled: str, maps: Maps, dimension: int) -> str:
    """Add the nodes that clip the linearly `scaled` inputs, and that replace the curved ones by their curves.

    A curve is a sum of ramps, one between each two neighbouring knots:

        heights[0] + Σ_j (heights[j+1] - heights[j])·share_j,

    where share_j rises from 0 to 1 as the input goes from knots[j] to knots[j+1]. `maps.reach` has the clipping limits.
    """
    parts = [apply("Min", apply("Max", scaled, maps.reach[:, 0]), maps.reach[:, 1])]
    # The curves are appended as further columns, and `order` then picks the right column for each input.
    order = np.arange(dimension)
    for axis, (knots, heights) in maps.curves.items():
        values = apply("Gather", "inputs", np.array([axis]), axis=1)
        within = apply("Min", apply("Max", values, knots[:-1]), knots[1:])
        shares = apply("Div", apply("Sub", within, knots[:-1]), np.diff(knots))
        order[axis] = dimension + len(parts) - 1
        parts.append(apply("Add", apply("MatMul", shares, np.diff(heights)[:, None]), heights[0]))
    if maps.curves:
        return apply("Gather", apply("Concat", *parts, axis=1), order, axis=1)
    return parts[0]


def _check_single_precision(network: Coefficients, variables: Sequence[str]) -> None:
    """Raise `InputError` if float32 is too coarse for an input's range, or for the predictions.

    An input is rounded to float32 before the graph sees it, so no graph can make up for what that loses.
    """
    remedy = "save it as float64, or subtract an offset from that column or rescale it, and fit again"
    weights = network.input_weights()
    curves = {} if network.maps is None else network.maps.curves
    sides: Any = [] if network.domain is None else network.domain
    for axis, side in enumerate(sides):
        knots, heights = curves.get(axis, (side, np.array([-1.0, 1.0])))
        steps = _spacing(np.maximum(np.abs(knots[:-1]), np.abs(knots[1:])))
        # The most that one float32 step in the input moves it on the cube: the step times the slope of its map.
        blur = np.max(steps * np.diff(heights) / np.diff(knots))
        # The graph computes with an unused input too, and must stay finite there. It divides by the gaps between knots,
        # and float32 underflows just below 1e-37.
        is_harmless = weights[axis] == 0 and np.isfinite(blur) and np.diff(knots).min() > 1e-37
        if not (blur <= _MOST_BLUR or is_harmless):
            lower, upper = side
            values = f"the values of {quoted(variables[axis])}, from {lower:.10g} to {upper:.10g}"
            raise InputError(f"float32 is too coarse for {values}; {remedy}")
    size = float(weights.sum())
    allowed = _MOST_BLUR * size or np.inf  # a constant network has no variation to lose
    if not _spacing(np.array(abs(network.constant) + size)) <= allowed:
        raise InputError(f"float32 is too coarse for predictions near {network.constant:.10g}; {remedy}")


def _spacing(sizes: Any) -> Any:
    """The gap between neighbouring float32 numbers of each size. It is nan beyond their range."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.spacing(sizes.astype(np.float32)).astype(np.float64)
