"""Spatial tendons, as chains of capsules. They run from site to site, through what they wrap."""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjtWrap

from ldg_jax.vision.vectors import TINY

_SAGGING_LINKS = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Tendon:
    """As in MuJoCo, a string sags when it is slack, and a tendon changes colour at its limit."""

    sites: np.ndarray
    """[stretches, 2]."""
    limits: tuple[float, float]
    limit_color: np.ndarray
    limit_weight: float
    up: np.ndarray | None
    """Against gravity, if the tendon is a string."""

    @classmethod
    def of(cls, model: mujoco.MjModel, index: int) -> "Tendon":
        wraps = model.tendon_adr[index] + np.arange(model.tendon_num[index])
        kinds = model.wrap_type[wraps]
        is_site, is_pulley = kinds == mjtWrap.mjWRAP_SITE, kinds == mjtWrap.mjWRAP_PULLEY
        path = np.where(is_site, model.wrap_objid[wraps], -1)[is_site | is_pulley]
        sites = np.array([pair for pair in itertools.pairwise(path) if min(pair) >= 0])
        measured = model.tendon_limited[index] and is_site.all()
        low, high = model.tendon_range[index] if measured else (-np.inf, np.inf)
        falls = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        gravity = np.linalg.norm(model.opt.gravity) * falls
        resists = (model.tendon_stiffness, model.tendon_damping, model.tendon_frictionloss)
        sags = len(sites) == 1 and low == 0 and gravity and not any(r[index] for r in resists)
        up = -model.opt.gravity / gravity if sags else None
        weight = model.tendon_solimp_lim[index, 1]
        return cls(sites, (low, high), model.vis.rgba.constraint[:3].copy(), weight, up)

    @property
    def links(self) -> int:
        return len(self.sites) if self.up is None else _SAGGING_LINKS

    def ends(self, site_xpos: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Where the links start and where they end, each as [envs, links, 3]."""
        start, end = site_xpos[:, self.sites[:, 0]], site_xpos[:, self.sites[:, 1]]
        if self.up is None:
            return start, end
        points = start + jax.vmap(lambda span: _catenary(span, self.up, self.limits[1]))(
            end - start
        )
        return points[:, :-1], points[:, 1:]

    def color(self, site_xpos: jax.Array, rgb: jax.Array) -> jax.Array:
        """`rgb`, or its blend with the colour of constraints: [envs, 3]."""
        spans = site_xpos[:, self.sites[:, 1]] - site_xpos[:, self.sites[:, 0]]
        length = jnp.linalg.norm(spans, axis=-1).sum(axis=1, keepdims=True)
        at_limit = (length < self.limits[0]) | (length > self.limits[1])
        return rgb + at_limit * self.limit_weight * (self.limit_color - rgb)


def _catenary(span: jax.Array, up: Any, length: float) -> jax.Array:
    """[links + 1, 3] points of a string that hangs from the origin to `span`."""
    rise = jnp.sum(span * up)
    level = span - rise * up
    run = jnp.maximum(jnp.linalg.norm(level), 1e-4 * length)
    # The curve is y = a cosh(x / a). With z = run / 2a, its length gives sinh(z) / z = slack.
    slack = jnp.maximum(jnp.sqrt(jnp.maximum(length**2 - rise**2, TINY)) / run, 1 + 1e-6)
    z = jnp.sqrt(6 * (slack - 1))
    for _ in range(4):
        z = jnp.arcsinh(slack * z)
    middle = jnp.arcsinh(rise * z / (run * jnp.sinh(z)))
    share = np.linspace(0, 1, _SAGGING_LINKS + 1)[:, None]
    height = jnp.sinh(middle + (share - 1) * z) * jnp.sinh(share * z)
    # Chords lie above the curve. Lower the inner points, so that the links straddle it.
    inner, step2 = (share > 0) & (share < 1), (z / _SAGGING_LINKS) ** 2
    height -= inner * jnp.cosh(middle + (2 * share - 1) * z) * step2 / (6 + 4 * step2)
    return share * level + up * run / z * height
