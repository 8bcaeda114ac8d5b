"""Run by `test_devices.py` under eight simulated devices. It prints each check that has passed."""

import math
import re
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

import ldg_jax
from ldg_jax import parallel, settings
from ldg_jax.envs.make import build_env
from ldg_jax.methods.learner import Context
from ldg_jax.training.chunk import Trainer
from ldg_jax.training.presets import resolve
from ldg_jax.training.program import Program

assert jax.device_count() == 8
config = resolve(
    {"env": "hopper", "preset": "tiny", "num_envs": 16, "table_rows": 4, "steps": 8192}
)
program = Program([config], [None])
chunk = program.chunk.lower(*program.arguments, states := program.first_state()).compile()
states, metrics = chunk(*program.arguments, states)
state = jax.tree.map(jnp.asarray, program.take(states, 0))
assert len(np.unique(state.envs.observation, axis=0)) == 16
assert state.learner.feature_moments.count == config.chunk_cycles * config.steps_per_cycle
for leaf in jax.tree.leaves(states.learner):
    assert all(np.array_equal(leaf.addressable_data(0), s.data) for s in leaf.addressable_shards)

# One batch, of which each device takes four rows. After one step from zero, Adam's first moment is
# a tenth of the gradient.
learner = Trainer(resolve(settings.flatten(config) | {"optimizer": "adam"})).learner
batch = jax.jit(learner.sample)(state.replay, jax.random.key(0))
owner = np.arange(32) // 4
batch = batch.replace(separate=batch.separate | (owner[:, None] != owner))
batch = batch.replace(now=batch.now.replace(valid=batch.now.valid.at[:3].set(False)))
ids = np.asarray(batch.now.dynamics_id)
assert ((ids[:, None] == ids) & (owner[:, None] != owner)).any()
start = state.learner.replace(
    actor_optimizer=learner.optimizer.init(state.learner.actor_side),
    critic_optimizer=learner.optimizer.init(state.learner.critic),
)
context = Context(
    jnp.float32(0.3), jnp.int32(0), jnp.int32(0), build_env(config.world, 0).table.factors
)


def gradients(batch):
    after = learner.update(start, batch, context)[0]
    return after.actor_optimizer.mu, after.critic_optimizer.mu


rows, later_rows = P(parallel.AXIS), P(None, parallel.AXIS)
specs = jax.tree.map(lambda _: rows, batch).replace(returns=later_rows)
specs = specs.replace(draws=specs.draws._replace(target_action=later_rows))
own_blocks = np.concatenate([batch.separate[i : i + 4, i : i + 4] for i in range(0, 32, 4)])
mesh = Mesh(jax.devices(), parallel.AXIS)
spread = jax.shard_map(gradients, mesh=mesh, in_specs=(specs,), out_specs=P(), check_vma=False)
pairs = jax.jit(gradients)(batch), jax.jit(spread)(batch.replace(separate=own_blocks))
for one, eight in zip(*map(jax.tree.leaves, pairs), strict=True):
    assert np.abs(one).max() > 0
    np.testing.assert_allclose(eight, one, atol=1e-3 * np.abs(one).max())
print("gradients")

text = chunk.as_text()
assert not re.search(r" (all-to-all|collective-permute|collective-broadcast)(-start)?\(", text)


def moved(kind):
    results = re.findall(rf"= (.*?) {kind}(?:-start)?\(", text)
    shapes = [shape for result in results for shape in re.findall(r"\w+\[([\d,]*)\]", result)]
    return {math.prod(int(n) for n in shape.split(",") if n) for shape in shapes}


assert moved("all-gather") == {32, 32 * config.networks.latent_size}
assert moved("reduce-scatter") <= {4 * config.networks.latent_size}
assert moved("all-reduce") <= {leaf.size for leaf in jax.tree.leaves(state.learner)}
print("collectives")

fields = settings.flatten(resolve({"env": "hopper", "table_rows": 16}, backend="tpu"))
large = Program([resolve(fields | {"seed": seed}) for seed in range(2)], [None] * 2)
assert dict(large.mesh.shape) == {"runs": 2, "envs": 4}
shapes = jax.eval_shape(large.first_state)
lowered = large.chunk.trace(*large.arguments, shapes).lower(lowering_platforms=("tpu",)).as_text()
assert "all_reduce" in lowered
assert "callback" not in lowered
print("tpu")

walk = np.cumsum(np.random.default_rng(0).uniform(-1, 1, (40, 30, 2)), axis=1)
recording = {
    "observations": walk.reshape(-1, 2),
    "actions": np.diff(walk, axis=1, append=walk[:, -1:]).reshape(-1, 2),
    "episode_starts": np.arange(1200) % 30 == 0,
}
shifted = recording | {"observations": recording["observations"] + 2}
with tempfile.TemporaryDirectory() as folder:
    result = ldg_jax.adapt(
        lambda offset, x: x + offset,
        np.zeros(2, np.float32),
        data=shifted,
        source_data=recording,
        workdir=folder,
        preset="tiny",
        safe=False,
        steps=200,
        learning_rate=0.05,
        progress=False,
    )
np.testing.assert_allclose(result.params, -2, atol=0.3)
print("adaptation")
