"""Draws with MuJoCo's own renderer: `python opengl.py FOLDER`, for each NAME.mjb and NAME.npy."""

import pathlib
import sys

import mujoco
import numpy as np

for path in pathlib.Path(sys.argv[1]).glob("*.mjb"):
    model = mujoco.MjModel.from_binary_path(str(path))
    data, frames, masks = mujoco.MjData(model), [], []
    planes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)
    with mujoco.Renderer(model, *[model.vis.global_.offheight] * 2) as renderer:
        for data.qpos in np.load(path.with_suffix(".npy")):
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, 0)
            frames.append(renderer.render())
            renderer.enable_segmentation_rendering()
            index, kind = np.moveaxis(renderer.render(), -1, 0)
            renderer.disable_segmentation_rendering()
            masks.append(
                (index >= 0) & ~((kind == mujoco.mjtObj.mjOBJ_GEOM) & np.isin(index, planes))
            )
    np.savez(path.with_suffix(".npz"), frames=frames, masks=masks)
