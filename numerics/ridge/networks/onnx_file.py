"""A network as an ONNX graph."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from derive.errors import InputError
from numerics.ridge.coefficients import MAX_ENTRIES, Coefficients

_OPSET, _FILE_VERSION = 14, 8


def onnx_bytes(network: Coefficients, variables: Sequence[str], dtype: np.dtype[Any]) -> bytes:
    try:
        from onnx import helper, numpy_helper
    except ImportError:
        raise InputError("writing ONNX needs the package onnx; install it, or the extra [onnx]") from None
    if dtype not in (np.float32, np.float64):
        raise InputError(f"an ONNX network cannot hold {dtype}; use float32 or float64")
    if network.dimension * max(len(network.outer), network.dimension * bool(network.quadratic.nnz)) > 10 * MAX_ENTRIES:
        raise InputError("ONNX holds the weights as full matrices, and these would be too large; save it as JSON")
    nodes, constants, numbers, kind = [], list[Any](), count(), helper.np_dtype_to_tensor_dtype(dtype)

    def apply(operation: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else f"weights{next(numbers)}" for each in inputs]
        arrays = ((each, own) for each, own in zip(inputs, names, strict=True) if not isinstance(each, str))
        constants.extend(numpy_helper.from_array(np.asarray(each, dtype), own) for each, own in arrays)
        nodes.append(helper.make_node(operation, names, [name or f"values{next(numbers)}"], **attributes))
        return str(nodes[-1].output[0])

    x = "inputs"
    if network.domain is not None:
        x = apply("Div", apply("Sub", x, network.domain.mean(axis=1)), np.diff(network.domain).ravel() / 2)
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
