"""An ONNX graph under construction, with as few nodes as it can have.

A small policy's time goes on dispatching nodes, not on arithmetic. So reshapes wait until an
operator needs them, equal nodes are shared, and nodes that lead to no output are dropped.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 18
_IR_VERSION = 8


@dataclasses.dataclass(frozen=True)
class Tensor:
    """A value that depends on the graph's inputs. Every other value is a plain array."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    held_shape: tuple[int, ...]
    """The shape that `name` has in the graph."""

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def reshape(self, shape: Sequence[int]) -> "Tensor":
        """Adds no node."""
        return dataclasses.replace(self, shape=tuple(shape))


Value: TypeAlias = Tensor | np.ndarray


def element_type(dtype: Any) -> int:
    """ONNX's number for a NumPy type."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """Collects inputs, constants and nodes."""

    def __init__(self) -> None:
        self._inputs: list[Tensor] = []
        self._constants: dict[tuple, onnx.TensorProto] = {}
        self._nodes: dict[tuple, onnx.NodeProto] = {}

    def input(self, name: str, shape: tuple[int, ...], dtype: Any) -> Tensor:
        """Declares an input."""
        self._inputs.append(Tensor(name, np.dtype(dtype), shape, shape))
        return self._inputs[-1]

    def node(
        self,
        operator: str,
        inputs: Sequence[Any],
        shape: Sequence[int],
        dtype: Any = None,
        **attrs: Any,
    ) -> Tensor:
        """The operator's one output. Its type is by default that of the first input."""
        names, name = tuple(map(self._name, inputs)), f"{operator}_{len(self._nodes)}"
        key = operator, names, repr(attrs)
        if key not in self._nodes:
            self._nodes[key] = helper.make_node(operator, names, [name], name, **attrs)
        dtype = np.dtype(inputs[0].dtype if dtype is None else dtype)
        return Tensor(self._nodes[key].name, dtype, tuple(shape), tuple(shape))

    def elementwise(self, operator: str, *inputs: Value, dtype: Any = None, **attrs: Any) -> Tensor:
        """As `node`, in the shape that the largest input is held in, if the others allow it."""
        shape = np.broadcast_shapes(*(x.shape for x in inputs))
        largest = max((x for x in inputs if isinstance(x, Tensor)), key=lambda x: x.size)
        if largest.size != math.prod(shape) or {x.size for x in inputs} - {1, largest.size}:
            return self.node(operator, inputs, shape, dtype, **attrs)

        def fitted(x: Value) -> Value:
            if not isinstance(x, Tensor):
                uniform = (x == x.flat[0]).all()
                return np.asarray(x.flat[0]) if uniform else x.reshape(largest.held_shape)
            if x.size == largest.size:
                return x.reshape(largest.held_shape)
            return x.reshape(x.held_shape[: len(largest.held_shape)])

        inputs = tuple(map(fitted, inputs))
        return self.node(operator, inputs, largest.held_shape, dtype, **attrs).reshape(shape)

    def model(self, outputs: Mapping[str, Value]) -> onnx.ModelProto:
        """The finished graph."""
        ends = [helper.make_node("Identity", [self._name(x)], [n], n) for n, x in outputs.items()]
        needed, nodes = set(outputs), []
        for node in reversed([*self._nodes.values(), *ends]):
            if node.name in needed:
                needed.update(node.input)
                nodes.append(node)

        def declared(name: str, x: Value) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, element_type(x.dtype), x.shape)

        graph = helper.make_graph(
            nodes[::-1],
            "policy",
            [declared(x.name, x) for x in self._inputs],
            [declared(name, x) for name, x in outputs.items()],
            [constant for constant in self._constants.values() if constant.name in needed],
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="ldg_jax"
        )

    def _name(self, x: Any) -> str:
        """A list or a tuple stands for a constant of whole numbers, such as a shape."""
        if isinstance(x, Tensor):
            if x.shape == x.held_shape:
                return x.name
            return self.node("Reshape", [x.reshape(x.held_shape), x.shape], x.shape).name
        array = np.asarray(x, np.int64 if isinstance(x, list | tuple) else None)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(
                array, f"constant_{len(self._constants)}"
            )
        return self._constants[key].name
