"""The task of a user's own robot: to go forward, or to follow velocity commands."""

import collections
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.envs.robots.anatomy import Anatomy, names_of, read_variations
from ldg_jax.envs.robots.blueprint import Blueprint
from ldg_jax.envs.robots.config import build_robot_config
from ldg_jax.envs.robots.motors import Motors, check_motors
from ldg_jax.envs.robots.packing import compiling
from ldg_jax.envs.robots.torso import Torso, track
from ldg_jax.envs.task import Moment, Move, Task
from ldg_jax.envs.tasks.locomotion import turn
from ldg_jax.errors import InputError, unknown_name
from ldg_jax.physics.dynamics import as_range
from ldg_jax.physics.engine import Fields, PhysicsState
from ldg_jax.physics.profiles import cheapen_solver

_DOWN = np.array([0.0, 0.0, -1.0])
_SWINGS = {"height": 0.05, "velocity": 0.5, "angular_velocity": 1.0, "joint_velocity": 2.5}
_USUAL_SWING = 0.25
_IMU_BLOCKS = ("gravity", "angular_velocity", "velocity")
_STAND_SHARE = 0.1


class Robot(Task):
    """A task on any model. A subclass gives a `description`, and overrides what it would change."""

    description: ClassVar[Mapping[str, Any]] = {}
    """What a YAML file would say. `model` is relative to the subclass's own file."""
    remembers_action = True

    def __init__(self, name: str, blueprint: Blueprint) -> None:
        self.name, self.blueprint = name, blueprint
        self.config = config = build_robot_config(blueprint.description)
        self.control_period, self.episode_steps = 1 / config.control_rate, config.episode_steps
        self.latency = (config.latency_steps[0], config.latency_steps[-1])
        self.push, self.push_every = config.push, config.push_every
        self.inertia_follows_mass = config.inertia_follows_mass
        if config.torque_cost:
            self.derived = tuple(dict.fromkeys((*self.derived, "qfrc_actuator")))
        self.model = model = self.load_model("exact")
        check_motors(model)
        self.anatomy = anatomy = Anatomy(model, config)
        if not anatomy.travels and type(self).reward is Robot.reward:
            raise InputError(
                f"{name} is fixed to the world, so it cannot go anywhere: "
                "give it a <freejoint/>, or write its task as a Python class"
            )
        self.torso, self.planar = anatomy.torso, not anatomy.floats
        self.ranges, self.variations = read_variations(model, config)
        self.motors = Motors(model, anatomy.home, config.action_scale)
        self.action_size = model.nu
        self.action_offset, self.action_scale = self.motors.offset, self.motors.scale
        self.joint_names = tuple(
            np.array(names_of(model.joint, model.njnt))[anatomy.joints].tolist()
        )
        """In the order of the observation, which need not be that of the actuators."""
        joint_of = np.repeat(np.arange(model.njnt), np.diff(model.jnt_qposadr, append=model.nq))
        self._angles = np.flatnonzero(anatomy.joints[joint_of])
        self._rates = np.flatnonzero(anatomy.joints[model.dof_jntid])
        self._hinged = (anatomy.hinges & anatomy.joints)[joint_of]
        self._endless = (anatomy.hinges & (model.jnt_limited == 0))[joint_of]
        self.home_pose = anatomy.home.qpos[self._angles].astype(np.float32)
        """What `joint_position` is measured from."""
        self._ahead, _, self._up = anatomy.home.xmat[self.torso].reshape(3, 3)
        self._lay_out()

    def _lay_out(self) -> None:
        def first_blocks() -> collections.OrderedDict:
            data, key = self.anatomy.home, jax.random.key(0)
            derived = {name: jnp.zeros(getattr(data, name).shape) for name in self.derived}
            state = jnp.zeros(self.model.nq), jnp.zeros(self.model.nv), derived, self.draw_goal(key)
            return self._blocks(Moment(*state, jnp.int32(0), jnp.zeros(self.action_size)))

        sizes = {name: block.size for name, block in jax.eval_shape(first_blocks).items()}
        self.observation_layout = tuple(sizes.items())
        self.observation_size, self.command_size = sum(sizes.values()), sizes.get("command", 0)
        for name in self.config.noise:
            if name not in sizes:
                raise unknown_name("block of the observation", name, sizes)
        if any(self.config.noise.values()):
            self.sensor_noise = self._by_block(self.config.noise, 0.0)

    def _by_block(self, values: Mapping[str, float], usual: float) -> np.ndarray:
        names, sizes = zip(*self.observation_layout, strict=True)
        return np.repeat([values.get(name, usual) for name in names], sizes).astype(np.float32)

    def load_spec(self) -> mujoco.MjSpec:
        """The model, with a time step that divides the control period and is no longer."""
        spec = mujoco.MjSpec.from_string(self.blueprint.xml)
        spec.option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_ENERGY)
        if not {"sensordata", "cfrc_ext"} & set(self.derived):
            for sensor in spec.sensors:
                spec.delete(sensor)
        return spec

    def load_model(self, profile: str) -> mujoco.MjModel:
        """See `Task`."""
        with compiling(self.name):
            spec = self.load_spec()
            if profile == "fast":
                cheapen_solver(spec)
            substeps = math.ceil(self.control_period / spec.option.timestep - 1e-4)
            spec.option.timestep = self.control_period / max(substeps, 1)
            return spec.compile()

    def actuate(
        self, command: jax.Array, torque: jax.Array, dead: jax.Array, fields: Fields
    ) -> tuple[jax.Array, Fields]:
        """The factor scales force. On the control, it would move a position actuator's target."""
        ctrl = self.action_offset + self.action_scale * command
        return ctrl, self.motors.at_strength(fields, jnp.where(dead, 0.0, torque))

    def reset(self, model: mujoco.MjModel, starts: Any, key: jax.Array) -> PhysicsState:
        """The home pose, with noise."""
        noise = jax.random.uniform(key, (model.nq + model.nv,), minval=-1) * self.config.reset_noise
        qpos = self.anatomy.home.qpos + self._hinged * noise[: model.nq]
        state = PhysicsState.at(model, qpos, noise[model.nq :])
        return state.replace(act=state.act + self.motors.first_activation)

    def draw_goal(self, key: jax.Array) -> jax.Array:
        """The commands of an episode, of which some are to stand: [commands, 3]."""
        config = self.config
        if config.goal != "velocity":
            return super().draw_goal(key)
        spans = config.command_forward, config.command_sideways, config.command_turn
        low, high = np.array([as_range("command", span) for span in spans]).T
        draws = jax.random.uniform(key, (self.episode_steps // config.command_steps + 1, 4))
        stands = (draws[:, 3:] < _STAND_SHARE) & bool((low <= 0).all() and (high >= 0).all())
        return jnp.where(stands, 0.0, low + (high - low) * draws[:, :3])

    def command(self, now: Moment) -> jax.Array:
        """What the robot is told to do now. It ends the observation, and is never predicted."""
        if self.config.goal != "velocity":
            return now.goal.ravel()
        return now.goal[now.age // self.config.command_steps]

    def torso_of(self, now: Moment) -> Torso:
        """The torso's pose and velocity."""
        return track(self.model, self.torso, now.qpos, now.qvel)

    def travel(self, now: Moment) -> jax.Array:
        """The torso's speed ahead, its speed to its left, and its rate of turning left."""
        torso = self.torso_of(now)
        (cos, sin), (x, y, _) = self._heading(torso), torso.velocity
        return jnp.stack([cos * x + sin * y, cos * y - sin * x, torso.angular_velocity[2]])

    def _heading(self, torso: Torso) -> jax.Array:
        ahead = torso.to_world(self._ahead)[:2]
        return ahead / jnp.maximum(jnp.linalg.norm(ahead), 1e-6)

    def sense(self, now: Moment) -> dict[str, jax.Array]:
        """The blocks of the observation before the command, by name."""
        torso, config = self.torso_of(now), self.config
        angles = now.qpos - self.anatomy.home.qpos
        angles = jnp.where(self._endless, (angles + np.pi) % (2 * np.pi) - np.pi, angles)
        blocks = {
            "gravity": torso.to_local(_DOWN),
            "angular_velocity": torso.to_local(torso.angular_velocity),
            "joint_position": angles[self._angles],
            "joint_velocity": now.qvel[self._rates],
        }
        if config.sensors == "full":
            blocks["velocity"] = torso.to_local(torso.velocity)
            blocks["height"] = torso.position[2] - self.anatomy.ground
            if config.goal == "forward":
                blocks["heading"] = self._heading(torso)
        if config.action_rate_cost or self.latency[1]:
            blocks["last_action"] = now.action
        return blocks

    def _blocks(self, now: Moment) -> collections.OrderedDict:
        blocks = self.sense(now) | {"command": self.command(now)}
        return collections.OrderedDict((k, jnp.ravel(v)) for k, v in blocks.items() if jnp.size(v))

    def observe(self, now: Moment) -> jax.Array:
        """The blocks, side by side."""
        return jnp.concatenate(list(self._blocks(now).values()))

    def healthy(self, now: Moment) -> jax.Array:
        """The torso is high enough, and upright."""
        torso, (low, high) = self.torso_of(now), self.anatomy.healthy_height
        height = torso.position[2] - self.anatomy.ground
        tilt = jnp.degrees(jnp.arccos(jnp.clip(torso.to_world(self._up)[2], -1, 1)))
        upright = (tilt <= self.config.healthy_tilt + 1e-3) | (not self.anatomy.travels)
        return (low <= height) & (height <= high) & upright

    def out_of_room(self, now: Moment) -> jax.Array:
        """At the edge of a height field, which the robot cannot see."""
        if self.anatomy.terrain is None:
            return super().out_of_room(now)
        middle, half_widths = self.anatomy.terrain
        return (jnp.abs(self.torso_of(now).position[:2] - middle) > half_widths).any()

    def position(self, now: Moment) -> jax.Array:
        """The torso's x."""
        return self.torso_of(now).position[0]

    def first_position(self, qpos: jax.Array) -> jax.Array:
        """See `Task`."""
        return track(self.model, self.torso, qpos, jnp.zeros(self.model.nv)).position[0]

    def errors(self, now: Moment) -> dict[str, jax.Array]:
        """How far the torso's motion is from the command."""
        if self.config.goal != "velocity":
            return {}
        miss = self.travel(now) - self.command(now)
        return {"velocity error, m/s": jnp.hypot(*miss[:2]), "turn error, rad/s": jnp.abs(miss[2])}

    def cost(self, now: Moment, move: Move) -> jax.Array:
        """The penalties on actions, on their changes and on torques."""
        config = self.config
        cost = config.action_cost * jnp.mean(now.action**2)
        cost += config.action_rate_cost * jnp.mean(move.action_change**2)
        if config.torque_cost:
            torques = now.derived["qfrc_actuator"]
            cost += config.torque_cost * jnp.sum(torques**2) / self.action_size
        return cost

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """The goal and health, less the cost."""
        config = self.config
        if config.goal == "velocity":
            # Not the usual bell, under which a gait's sway costs more than following earns.
            off, turned = self.errors(now).values()
            earned = 2 * jnp.maximum(1 - off, 0) + jnp.maximum(1 - turned / 2, 0)
        else:  # Without a compass, forward can only be where the robot faces.
            earned = move.velocity if config.sensors == "full" else self.travel(now)[0]
            earned = jnp.minimum(earned, config.top_speed or np.inf)
        return earned + config.healthy_reward * self.healthy(now) - self.cost(now, move)

    @property
    def sensor_scale(self) -> np.ndarray:
        """One swing for each block."""
        return self._by_block(_SWINGS, _USUAL_SWING)

    @property
    def measured(self) -> np.ndarray:
        """Commands and the last action are known exactly."""
        return self._by_block({"command": 0.0, "last_action": 0.0}, 1.0) > 0

    def tilted(self, angle: float) -> tuple[np.ndarray, np.ndarray]:
        """The vectors in the torso's frame are turned about its y axis."""
        matrix, start = np.eye(self.observation_size), 0
        for name, size in self.observation_layout:
            if name in _IMU_BLOCKS:
                matrix[start : start + 3 : 2, start : start + 3 : 2] = turn(angle)
            start += size
        return matrix, np.zeros(self.observation_size)
