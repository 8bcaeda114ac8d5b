"""The translator against JAX itself, on the layers that users' encoders are made of."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest

from ldg_jax.errors import InputError
from ldg_jax.export.translate import to_onnx
from ldg_jax.networks.spectral import spectral_norm

X = np.random.default_rng(0).normal(size=(2, 6, 4)).astype(np.float32)
PLACES = np.array([[3, 0], [9, -1]])


def translated(function):
    count = len(jax.eval_shape(function, X))
    model = to_onnx(function, {"x": X}, [f"y{index}" for index in range(count)])
    onnx.checker.check_model(model, full_check=True)
    return model


def assert_agrees(function):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(translated(function).SerializeToString(), options)
    pairs = zip(session.run(None, {"x": X}), jax.jit(function)(X), strict=True)
    for index, (actual, expected) in enumerate(pairs):
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, err_msg=str(index), strict=True)


FUNCTIONS = {
    "activations": lambda x: [
        f(x) for f in (nn.relu, nn.gelu, nn.silu, nn.elu, nn.softplus, nn.softmax, nn.leaky_relu)
    ],
    "arithmetic": lambda x: [
        nn.gelu(x, approximate=False),
        (2 + x**2) ** -3 + jnp.abs(x) ** 0.7 + jnp.exp2(x),
        jnp.round(3 * x).astype(jnp.int32),
        jnp.var(x, axis=(0, 2)),
        x - x.max(axis=1, keepdims=True) * x[0, 0, 0],
        x[0, :, :1] * x[1, :1] + X[0],
        x[:1, :1, :1].reshape(1, 1, 1, 1) + x.reshape(-1)[:5].reshape(1, 5, 1, 1),
        jax.lax.cumsum(x, 1, reverse=True),
        jnp.cross(x[..., :3], x[..., 1:]),
    ],
    "moves": lambda x: [
        x[:, ::-2, 1:],
        x[:, 1::2, -1],
        jnp.take(x, PLACES, axis=1),
        jnp.take(x, PLACES, axis=2, mode="clip"),
        jnp.pad(x, ((0, 0), (2, 1), (0, 0)), constant_values=7),
        jnp.pad(x, 1, mode="edge"),
        x.at[:, 2].set(x[:, 0]).at[0, np.array([4, 1])].set(1),
        jnp.tile(jnp.roll(x, 2, axis=1), (1, 2, 1)).transpose(2, 0, 1),
        *[jnp.stack([x, 2 * x, X], axis) for axis in range(4)],
        jnp.stack([x[..., :1], x[..., 1:2]], -1),
        jnp.stack([x[0, 0, 0], x[1, 1, 1]]),
        *jnp.unstack(x, axis=2),
    ],
    "products": lambda x: [
        jnp.einsum("btc,bsc->bts", x, x),
        jnp.einsum("btc,bsd->sdtc", x, X),
        X[0].T @ x[1],
        x[0, 0] @ x[1, 1],
        jnp.einsum("bt,bt->b", x[..., 0], x[..., 1]),
    ],
    "pools": lambda x: [nn.max_pool(x, (3,), (2,), "SAME"), nn.avg_pool(x, (2,), (2,))],
    "branches": lambda x: [
        *[jax.lax.cond(sign * x.sum() > 0, jnp.sin, jnp.cos, x) for sign in (1, -1)],
        jax.lax.scan(lambda c, row: (c / 2 + row, c), X[0, 0], x[0], reverse=True)[1],
        jax.checkpoint(jnp.tanh)(x),
    ],
}
LAYERS = {
    "gru": nn.RNN(nn.GRUCell(3)),
    "lstm": nn.Bidirectional(nn.RNN(nn.OptimizedLSTMCell(3)), nn.RNN(nn.LSTMCell(2))),
    "attention": nn.Sequential([nn.MultiHeadAttention(2), nn.LayerNorm(), nn.RMSNorm()]),
    "convolutions": nn.Sequential(
        [
            nn.Conv(6, (3,), padding="CAUSAL", kernel_dilation=2, feature_group_count=2),
            nn.GroupNorm(2),
            nn.Conv(5, (3,), strides=2),
            nn.Conv(2, (2, 2)),
        ]
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_agree_with_jax(name):
    assert_agrees(FUNCTIONS[name])


@pytest.mark.parametrize("name", LAYERS)
def test_flax_layers_agree_with_jax(name):
    rng, shapes = np.random.default_rng(1), jax.eval_shape(LAYERS[name].init, jax.random.key(0), X)
    params = jax.tree.map(lambda leaf: np.float32(rng.normal(0, 0.5, leaf.shape)), shapes)
    assert_agrees(lambda x: [LAYERS[name].apply(params, x)])


def test_what_depends_only_on_weights_is_folded():
    kernel = jnp.diag(jnp.array([4.0, 2.0, 1.0, 1.0]))
    graph = translated(lambda x: [x[0] @ (kernel / spectral_norm(kernel))]).graph
    assert [node.op_type for node in graph.node] == ["Slice", "Reshape", "MatMul", "Identity"]
    folded = onnx.numpy_helper.to_array(graph.initializer[-1])
    np.testing.assert_allclose(folded, np.diag([1, 0.5, 0.25, 0.25]), atol=1e-6)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (jnp.sort, "sort"),
        (lambda x: jnp.take(x, x.astype(jnp.int32)), "gather at indices that depend on the input"),
    ],
)
def test_an_operation_with_no_rule_is_refused_by_name(function, name):
    with pytest.raises(InputError, match=name):
        translated(lambda x: [function(x)])
