"""JAX's primitives as ONNX operators. A rule takes the graph, the equation and its operands."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from ldg_jax.errors import InputError
from ldg_jax.export.graph import Graph, Tensor, Value, element_type

_SAME_NAME = "abs acos add asin atan ceil cos cosh div erf exp floor log max min mul neg sign sin "
_SAME_NAME += "sinh sqrt sub tan tanh and or not xor"
_ELEMENTWISE = {name: name.capitalize() for name in _SAME_NAME.split()} | {
    "add_any": "Add",
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "logistic": "Sigmoid",
    "lt": "Less",
    "pow": "Pow",
}
_REDUCTIONS = {"sum": "ReduceSum", "max": "ReduceMax", "min": "ReduceMin", "prod": "ReduceProd"}
_MOVED_OPERANDS = {
    "dynamic_slice": (0,),
    "dynamic_update_slice": (0, 1),
    "gather": (0,),
    "pad": (0, 1),
    "rev": (0,),
    "scatter": (0, 2),
    "tile": (0,),
}
"""For primitives that only move elements: which operands hold those. The others are indices."""


def unsupported(what: str) -> InputError:
    """The error for an operation that has no rule."""
    return InputError(f"cannot export this policy: it uses JAX's {what}, which has no ONNX rule")


def _out(eqn: JaxprEqn) -> Any:
    return eqn.outvars[0].aval


def _elementwise(graph: Graph, eqn: JaxprEqn, *operands: Value) -> Value:
    operator, last = _ELEMENTWISE[eqn.primitive.name], operands[-1]
    is_zero = isinstance(last, np.ndarray) and last.size == 1 and not last.any()
    if operator == "Max" and is_zero and last.dtype == np.float32:
        # Runtimes fuse this one with a product.
        return graph.elementwise("Relu", operands[0]).reshape(_out(eqn).shape)
    return graph.elementwise(operator, *operands, dtype=_out(eqn).dtype)


def _cast(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    dtype = _out(eqn).dtype
    if dtype == x.dtype:
        return x
    return graph.elementwise("Cast", x, dtype=dtype, to=element_type(dtype))


def _round(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    if eqn.params["rounding_method"] != jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        raise unsupported("round away from zero")
    return graph.elementwise("Round", x)


def select(graph: Graph, which: Any, cases: Sequence[Any]) -> Value:
    """`cases[which]`, element by element."""
    chosen = cases[0]
    for index, case in enumerate(cases[1:], 1):
        if not isinstance(which, Tensor):
            mask = which == index
        elif which.dtype == bool:
            mask = which
        else:
            mask = graph.elementwise("Equal", which, np.asarray(index, which.dtype), dtype=bool)
        if any(isinstance(x, Tensor) for x in (mask, case, chosen)):
            chosen = graph.elementwise("Where", mask, case, chosen, dtype=case.dtype)
        else:
            chosen = np.where(mask, case, chosen)
    return chosen


def _transposed(graph: Graph, x: Value, order: Sequence[int]) -> Value:
    if not isinstance(x, Tensor):
        return x.transpose(order)
    shape, long_axes = [x.shape[axis] for axis in order], [a for a in order if x.shape[a] > 1]
    if long_axes == sorted(long_axes):
        return x.reshape(shape)
    return graph.node("Transpose", [x], shape, perm=list(map(int, order)))


def _reshape(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    order = eqn.params["dimensions"]
    return (x if order is None else _transposed(graph, x, order)).reshape(_out(eqn).shape)


def _broadcast(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    shape, sizes = (
        _out(eqn).shape,
        dict(zip(eqn.params["broadcast_dimensions"], x.shape, strict=True)),
    )
    x = x.reshape([sizes.get(axis, 1) for axis in range(len(shape))])
    return x if x.shape == shape else graph.node("Expand", [x, shape], shape)


def _part(graph: Graph, x: Any, spans: dict[int, range]) -> Value:
    """`x`, cut to the given span of some of its axes."""
    spans = {axis: span for axis, span in spans.items() if len(span) < x.shape[axis]}
    if not spans:
        return x
    shape = [len(spans.get(axis, range(size))) for axis, size in enumerate(x.shape)]
    bounds = [(span.start, span.stop, axis, span.step) for axis, span in spans.items()]
    return graph.node("Slice", [x, *zip(*bounds, strict=True)], shape)


def _slice(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    starts, stops = eqn.params["start_indices"], eqn.params["limit_indices"]
    spans = map(range, starts, stops, eqn.params["strides"] or [1] * len(starts))
    return _part(graph, x, dict(enumerate(spans)))


def _split(graph: Graph, eqn: JaxprEqn, x: Value) -> list[Value]:
    """Also `unstack`, whose parts have one row each."""
    outs: list[Any] = [var.aval for var in eqn.outvars]
    edges = np.cumsum([0, *eqn.params.get("sizes", [1] * len(outs))])
    return [
        _part(graph, x, {eqn.params["axis"]: range(*edges[index : index + 2])}).reshape(out.shape)
        for index, out in enumerate(outs)
    ]


def _joined(graph: Graph, parts: Sequence[Value], axis: int) -> Value:
    parts = [part for part in parts if part.size]
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return parts[0] if len(parts) == 1 else graph.node("Concat", parts, shape, axis=axis)


def _stack(graph: Graph, eqn: JaxprEqn, *parts: Value) -> Value:
    axis, shape = eqn.params["axis"], parts[0].shape
    if axis == len(shape) and shape[-1:] != (1,):
        parts = tuple(part.reshape((*shape, 1)) for part in parts)
    # Joining along an axis that the parts already have gives the same order, with no reshapes.
    return _joined(graph, parts, min(axis, len(parts[0].shape) - 1)).reshape(_out(eqn).shape)


def _picked(graph: Graph, sources: Sequence[Value], places: np.ndarray) -> Value:
    """The elements at `places` in the `sources`, laid end to end."""
    pool = _joined(graph, [x.reshape((x.size,)) for x in sources], 0)
    return graph.node("Gather", [pool, places.astype(np.int32)], places.shape)


def _moved(graph: Graph, eqn: JaxprEqn, *operands: Value) -> Value:
    """Lets JAX move the elements' numbers, to see where each one goes."""
    numbered, params = list(operands), dict(eqn.params)
    sources: list[Value] = []
    for index in _MOVED_OPERANDS[eqn.primitive.name]:
        x, taken = operands[index], sum(source.size for source in sources)
        numbered[index] = np.arange(taken, taken + x.size, dtype=np.int32).reshape(x.shape)
        sources.append(x)
    if any(isinstance(x, Tensor) for x in numbered):
        raise unsupported(f"{eqn.primitive.name} at indices that depend on the input")
    if "fill_value" in params:
        params["fill_value"] = -1
    places = np.asarray(eqn.primitive.bind(*numbered, **params))
    if (places < 0).any():
        sources.append(np.asarray(eqn.params["fill_value"], sources[0].dtype))
    return _picked(graph, sources, places)


def _reduce(operator: str, graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    axes, shape = eqn.params["axes"], _out(eqn).shape
    if math.prod(shape) == x.size:
        return x.reshape(shape)
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return graph.node(operator, [x, axes], kept).reshape(shape)


def _pool(kind: str, graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    params = eqn.params
    if {*params["base_dilation"], *params["window_dilation"]} != {1}:
        raise unsupported(f"{eqn.primitive.name} with dilation")
    places = np.pad(np.arange(x.size).reshape(x.shape), params["padding"], constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(places, params["window_dimensions"])
    windows = windows[tuple(slice(None, None, stride) for stride in params["window_strides"])]
    neutral = np.asarray({"sum": 0, "max": -np.inf, "min": np.inf}[kind], x.dtype)
    taps = _picked(graph, [x, neutral], windows.reshape(*_out(eqn).shape, -1))
    return graph.node(_REDUCTIONS[kind], [taps, [-1]], _out(eqn).shape, keepdims=0)


def _dot(graph: Graph, eqn: JaxprEqn, *operands: Value) -> Value:
    matrices = []
    for side, (x, summed, batch) in enumerate(
        zip(operands, *eqn.params["dimension_numbers"], strict=True)
    ):
        free = [axis for axis in range(len(x.shape)) if axis not in (*summed, *batch)]
        groups = [batch] * bool(batch) + ([summed, free] if side else [free, summed])
        x = _transposed(graph, x, [axis for group in groups for axis in group])
        sizes = operands[side].shape
        matrices.append(x.reshape([math.prod(sizes[a] for a in group) for group in groups]))
    shape = *matrices[0].shape[:-1], matrices[1].shape[-1]
    return graph.node("MatMul", matrices, shape).reshape(_out(eqn).shape)


def _convolve(graph: Graph, eqn: JaxprEqn, x: Value, kernel: Value) -> Value:
    params = eqn.params
    if {*params["lhs_dilation"], params["batch_group_count"]} != {1}:
        raise unsupported("transposed convolution")
    x_order, kernel_order, out_order = params["dimension_numbers"]
    convolved = graph.node(
        "Conv",
        [_transposed(graph, x, x_order), _transposed(graph, kernel, kernel_order)],
        [_out(eqn).shape[axis] for axis in out_order],
        strides=params["window_strides"],
        dilations=params["rhs_dilation"],
        pads=np.transpose(params["padding"]).ravel().tolist(),
        group=params["feature_group_count"],
    )
    return _transposed(graph, convolved, np.argsort(out_order))


def _cumsum(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    axis, reverse = np.int64(eqn.params["axis"]), int(eqn.params["reverse"])
    return graph.node("CumSum", [x, axis], x.shape, reverse=reverse)


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_ELEMENTWISE, _elementwise),
    **dict.fromkeys(_MOVED_OPERANDS, _moved),
    **dict.fromkeys(("copy", "name", "stop_gradient"), lambda graph, eqn, x: x),
    **{f"reduce_{kind}": functools.partial(_reduce, op) for kind, op in _REDUCTIONS.items()},
    **{f"reduce_window_{kind}": functools.partial(_pool, kind) for kind in ("sum", "max", "min")},
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda graph, eqn, *parts: _joined(graph, parts, eqn.params["dimension"]),
    "conv_general_dilated": _convolve,
    "convert_element_type": _cast,
    "cumsum": _cumsum,
    "dot_general": _dot,
    "optimization_barrier": lambda graph, eqn, *operands: operands,
    "reshape": _reshape,
    "round": _round,
    "select_n": lambda graph, eqn, which, *cases: select(graph, which, cases),
    "slice": _slice,
    "split": _split,
    "squeeze": lambda graph, eqn, x: x.reshape(_out(eqn).shape),
    "stack": _stack,
    "transpose": lambda graph, eqn, x: _transposed(graph, x, eqn.params["permutation"]),
    "unstack": _split,
}


def _integer_power(x: jax.Array, y: int) -> jax.Array:
    power = functools.reduce(jax.lax.mul, [x] * abs(y)) if y else jax.numpy.ones_like(x)
    return 1 / power if y < 0 else power


REWRITES: dict[str, Callable[..., jax.Array]] = {
    "clamp": lambda low, x, high: jax.numpy.clip(x, low, high),
    "erfc": lambda x, **_: 1 - jax.lax.erf(x),
    "exp2": lambda x, **_: jax.lax.exp(x * math.log(2)),
    "expm1": lambda x, **_: jax.lax.exp(x) - 1,
    "integer_pow": _integer_power,
    "is_finite": lambda x: abs(x) < math.inf,
    "log1p": lambda x, **_: jax.lax.log(1 + x),
    "ne": lambda x, y: ~(x == y),
    "rsqrt": lambda x, **_: 1 / jax.lax.sqrt(x),
    "square": lambda x: x * x,
}
"""Primitives that ONNX lacks, in terms of those that it has."""
