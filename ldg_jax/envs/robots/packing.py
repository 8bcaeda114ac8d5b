"""Turns an MJCF file, with all that it includes and refers to, into one self-contained text."""

import contextlib
from collections.abc import Iterator
from xml.etree import ElementTree

import mujoco
import numpy as np

from ldg_jax.envs.task import quiet_compiler
from ldg_jax.errors import InputError

_OUTLINE_POINTS = 48
_ALL_CONTACTS = str(2**31 - 1)


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    """Reports MuJoCo's complaints about the model `name` in one line."""
    try:
        with quiet_compiler():
            yield
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"MuJoCo cannot load {name}: {' '.join(str(error).split())}") from error


def colliding(model: mujoco.MjModel) -> np.ndarray:
    """Which geoms can touch anything: [geoms]."""
    paired = np.isin(np.arange(model.ngeom), [model.pair_geom1, model.pair_geom2])
    return paired | ((model.geom_contype | model.geom_conaffinity) != 0)


def pack_model(path: str) -> str:
    """The model as MJCF that names no file. Its physics is the file's, to six digits."""
    with compiling(path):
        spec = mujoco.MjSpec.from_file(path)
        spec.compiler.saveinertial = True  # The meshes that gave the inertias are not kept.
        model = spec.compile()
        _refuse_what_no_engine_runs(model, path)
        root = ElementTree.fromstring(spec.to_xml())
    # Ids follow the order of the text, and an asset need not have a name.
    for index, mesh in enumerate(root.findall("asset/mesh")):
        kept = {"name": model.mesh(index).name, "maxhullvert": mesh.get("maxhullvert")}
        mesh.attrib = {name: value for name, value in kept.items() if value}
        mesh.attrib |= {"scale": "1 1 1", "vertex": _text(_hull(model, index))}
    for index, field in enumerate(root.findall("asset/hfield")):
        own = model.hfield(index)
        values = {name: _text(getattr(own, name)) for name in ("nrow", "ncol", "size")}
        field.attrib = values | {"name": own.name, "elevation": _text(own.data[::-1])}
    _drop_pictures(root)
    has_ground = (colliding(model) & (model.body_weldid[model.geom_bodyid] == 0)).any()
    falls = (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).any() and model.opt.gravity[2] < 0
    if falls and not has_ground:
        floor = {"type": "plane", "size": "0 0 1", "pos": "0 0 0", "condim": "3", "group": "0"}
        floor |= {"contype": _ALL_CONTACTS, "conaffinity": _ALL_CONTACTS}
        ElementTree.SubElement(root.findall("worldbody")[0], "geom", floor)
    return ElementTree.tostring(root, encoding="unicode")


def _refuse_what_no_engine_runs(model: mujoco.MjModel, path: str) -> None:
    if not model.nu:
        raise InputError(f"{path} has no actuators, so there is nothing to control")
    # The engines carry only positions, velocities and activations from one step to the next.
    for feature, present in {
        "engine plugins": model.nplugin,
        "SDF geoms": (model.geom_type == mujoco.mjtGeom.mjGEOM_SDF).any(),
        "delays and history buffers (use latency_steps)": model.nhistory,
        "plasticity": model.nplastic,
        "sleeping bodies": model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_SLEEP,
    }.items():
        if present:
            raise InputError(f"{path} uses {feature}, which no engine here supports")


def _hull(model: mujoco.MjModel, mesh: int) -> np.ndarray:
    """The corners of a mesh's convex hull, which is what collides; a few if it is only seen."""
    from scipy.spatial import ConvexHull  # Slow to import.

    turn = np.empty(9)
    mujoco.mju_quat2Mat(turn, model.mesh_quat[mesh])
    points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    points = points @ turn.reshape(3, 3).T + model.mesh_pos[mesh]
    shaped = (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH) & (model.geom_dataid == mesh)
    if (shaped & colliding(model)).any():
        return points[ConvexHull(points).vertices]
    outward = np.random.default_rng(0).normal(size=(_OUTLINE_POINTS, 3))
    return points[np.argmax(points @ outward.T, axis=0)] + 1e-4 * outward  # Never flat.


def _drop_pictures(root: ElementTree.Element) -> None:
    """Removes skins, and the textures that come from files."""
    pictures = {
        texture: texture.get("name")
        for texture in root.findall("asset/texture")
        if any(name.startswith("file") for name in texture.attrib)
    }
    gone = set(pictures.values()) - {None}
    for parent in list(root.iter()):
        for child in list(parent):
            unused = child.tag == "layer" and child.get("texture") in gone
            if unused or child in pictures or child.tag == "skin":
                parent.remove(child)
            elif child.get("texture") in gone:
                del child.attrib["texture"]


def _text(numbers: np.ndarray) -> str:
    return " ".join(f"{number:.7g}" for number in np.ravel(numbers).tolist())
