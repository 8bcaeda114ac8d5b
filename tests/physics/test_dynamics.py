import mujoco
import numpy as np
import pytest
from references import gymnasium_env

import ldg_jax


def test_rows_hold_the_constants_that_mujoco_derives():
    table = ldg_jax.make_env("ant", profile="exact", table_rows=4).table
    assert {"body_subtreemass", "body_invweight0", "dof_invweight0"} <= set(table.fields)
    for row in range(4):
        model = gymnasium_env("ant").model
        if row:
            for name in ("body_mass", "dof_damping", "geom_friction"):
                getattr(model, name)[:] = table.fields[name][row]
            mujoco.mj_setConst(model, mujoco.MjData(model))
        for name, column in table.fields.items():
            np.testing.assert_allclose(column[row], getattr(model, name), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "friction"),
    [("hopper", (1, 1)), ("walker2d", (1, 1)), ("halfcheetah", (0.4, 1)), ("ant", (0.2, 1))],
)
def test_factors_fill_the_papers_ranges_body_by_body(name, friction):
    table = ldg_jax.make_env(name, table_rows=2000).table
    mass, damping, sliding = (
        np.asarray(column[1:] / column[0])
        for column in (
            table.fields["body_mass"][:, 1:],
            table.fields["dof_damping"][:, -3:],
            table.fields["geom_friction"][:, :, 0],
        )
    )
    for ratios, span in (
        (mass, (0.5, 2)),
        (damping, (0.5, 2)),
        (sliding, friction),
        (table.torque[1:], (0.5, 1.5)),
    ):
        np.testing.assert_allclose([ratios.min(), ratios.max()], span, atol=0.01)
    assert abs(np.corrcoef(mass[:, 0], mass[:, 1])[0, 1]) < 0.1
    assert table.torque[0] == 1
