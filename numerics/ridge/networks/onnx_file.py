"""A network as an ONNX graph."""

import json
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

from derive.errors import InputError, quoted
from numerics.ridge.coefficients import MAX_ENTRIES, Coefficients
from numerics.ridge.maps import Maps

_OPSET, _FILE_VERSION = 14, 8
_MOST_BLUR = 1e-4
"""Of an input on the cube, and of a prediction beside the size of the network's terms."""


def onnx_bytes(network: Coefficients, variables: Sequence[str], dtype: np.dtype[Any], *, is_classifier: bool) -> bytes:
    try:
        from onnx import helper, numpy_helper
    except ImportError:
        raise InputError("writing ONNX needs the package onnx; install it, or the extra [onnx]") from None
    if dtype not in (np.float32, np.float64):
        raise InputError(f"an ONNX network cannot hold {dtype}; use float32 or float64")
    if network.dimension * max(len(network.outer), network.dimension * bool(network.quadratic.nnz)) > 10 * MAX_ENTRIES:
        raise InputError("ONNX holds the weights as full matrices, and these would be too large; save it as JSON")
    if dtype == np.float32:
        _check_single_precision(network, variables)
    nodes, constants, numbers, kind = [], list[Any](), count(), helper.np_dtype_to_tensor_dtype(dtype)

    def apply(operation: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Adds a node. An input is the name of a value, or numbers; those of an integer array stay whole."""
        names = [each if isinstance(each, str) else f"weights{next(numbers)}" for each in inputs]
        arrays = ((each, own) for each, own in zip(inputs, names, strict=True) if not isinstance(each, str))
        for each, own in arrays:
            is_index = isinstance(each, np.ndarray) and each.dtype.kind == "i"
            constants.append(numpy_helper.from_array(np.asarray(each, np.int64 if is_index else dtype), own))
        nodes.append(helper.make_node(operation, names, [name or f"values{next(numbers)}"], **attributes))
        return str(nodes[-1].output[0])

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
            units = apply("Cast", apply("Greater", z, 0), to=kind)
        else:
            units = apply("Sigmoid" if network.activation == "sigmoid" else "Relu", z)
        units = apply("Mul", units, units) if network.activation == "relu2" else units
        total = apply("Add", total, apply("MatMul", units, network.scale * network.outer))
    if is_classifier:
        apply("Sigmoid", apply("Add", total, network.constant), name="predictions")
    else:
        apply("Add", total, network.constant, name="predictions")
    ends = (("inputs", ["rows", network.dimension]), ("predictions", ["rows"]))
    first, last = (helper.make_tensor_value_info(name, kind, shape) for name, shape in ends)
    model = helper.make_model(
        helper.make_graph(nodes, "ridge network", [first], [last], constants),
        producer_name="sharpbounds",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_FILE_VERSION,
    )
    helper.set_model_props(model, {"variables": json.dumps(list(variables))})
    return bytes(model.SerializeToString())


def _mapped(apply: Callable[..., str], scaled: str, maps: Maps, dimension: int) -> str:
    """The inputs on the cube, from the plainly `scaled` ones. A curve is a sum of ramps, one between each two knots."""
    parts = [apply("Min", apply("Max", scaled, maps.reach[:, 0]), maps.reach[:, 1])]
    order = np.arange(dimension)
    for axis, (knots, heights) in maps.curves.items():
        values = apply("Gather", "inputs", np.array([axis]), axis=1)
        within = apply("Min", apply("Max", values, knots[:-1]), knots[1:])
        shares = apply("Div", apply("Sub", within, knots[:-1]), np.diff(knots))
        order[axis] = dimension + len(parts) - 1
        parts.append(apply("Add", apply("MatMul", shares, np.diff(heights)[:, None]), heights[0]))
    return apply("Gather", apply("Concat", *parts, axis=1), order, axis=1) if maps.curves else parts[0]


def _check_single_precision(network: Coefficients, variables: Sequence[str]) -> None:
    """An input is rounded to float32 before the graph sees it, so no graph can make up for what that loses."""
    remedy = "save it as float64, or subtract an offset from that column or rescale it, and fit again"
    weights = network.input_weights()
    curves = {} if network.maps is None else network.maps.curves
    for axis, side in enumerate([] if network.domain is None else network.domain):
        knots, heights = curves.get(axis, (side, np.array([-1.0, 1.0])))
        steps = _spacing(np.maximum(np.abs(knots[:-1]), np.abs(knots[1:])))
        blur = np.max(steps * np.diff(heights) / np.diff(knots))
        # The graph computes with an unused input too, and must stay finite there.
        if not (blur <= _MOST_BLUR or (weights[axis] == 0 and np.isfinite(blur) and np.diff(knots).min() > 1e-37)):
            values = f"the values of {quoted(variables[axis])}, from {side[0]:.10g} to {side[1]:.10g}"
            raise InputError(f"float32 is too coarse for {values}; {remedy}")
    size = float(weights.sum())
    if not _spacing(np.array(abs(network.constant) + size)) <= (_MOST_BLUR * size or np.inf):
        raise InputError(f"float32 is too coarse for predictions near {network.constant:.10g}; {remedy}")


def _spacing(sizes: Any) -> Any:
    """The gap between neighbouring float32 numbers of each size. It is nan beyond their range."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.spacing(sizes.astype(np.float32)).astype(np.float64)
