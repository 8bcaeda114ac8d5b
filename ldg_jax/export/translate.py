"""Turns a JAX function of fixed shapes into an ONNX model."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import JaxprEqn, Literal

from ldg_jax.export.graph import Graph, Tensor
from ldg_jax.export.primitives import REWRITES, RULES, select, unsupported

_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint")


def to_onnx(
    function: Callable[..., Sequence[jax.Array]], inputs: Mapping[str, Any], outputs: Sequence[str]
) -> onnx.ModelProto:
    """`inputs` gives each argument a name, and an array of its shape and type.

    Whatever does not depend on the inputs is computed now, and stored.
    """
    graph = Graph()
    tensors = [graph.input(name, x.shape, x.dtype) for name, x in inputs.items()]
    return graph.model(dict(zip(outputs, _trace(graph, function, tensors), strict=True)))


def _trace(graph: Graph, function: Callable[..., Any], operands: Sequence[Any]) -> list[Any]:
    with jax.disable_jit():  # This unrolls scans.
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in operands]
        jaxpr = jax.make_jaxpr(function)(*shapes)
    return _walk(graph, jaxpr, operands)


def _walk(graph: Graph, closed: Any, operands: Sequence[Any]) -> list[Any]:
    jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *operands], strict=True))

    def read(var: Any) -> Any:
        value = var.val if isinstance(var, Literal) else values[var]
        if isinstance(value, Tensor) or jax.dtypes.issubdtype(var.aval.dtype, jax.dtypes.prng_key):
            return value
        return np.asarray(value, var.aval.dtype)

    for eqn in jaxpr.eqns:
        values.update(
            zip(eqn.outvars, _apply(graph, eqn, list(map(read, eqn.invars))), strict=True)
        )
    return list(map(read, jaxpr.outvars))


def _apply(graph: Graph, eqn: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    name, params = eqn.primitive.name, eqn.params
    outs: list[Any] = [var.aval for var in eqn.outvars]
    if all(out.size == 0 for out in outs):
        return [np.zeros(out.shape, out.dtype) for out in outs]
    if name in _CALLS:
        return _walk(graph, params["call_jaxpr" if "call_jaxpr" in params else "jaxpr"], operands)
    if name == "cond":
        branches = [_walk(graph, branch, operands[1:]) for branch in params["branches"]]
        return [select(graph, operands[0], cases) for cases in zip(*branches, strict=True)]
    if not any(isinstance(x, Tensor) for x in operands):
        results = eqn.primitive.bind(*operands, **params)
    elif name in REWRITES:
        return _trace(graph, functools.partial(REWRITES[name], **params), operands)
    elif name in RULES:
        results = RULES[name](graph, eqn, *operands)
    else:
        raise unsupported(name)
    return results if eqn.primitive.multiple_results else [results]
