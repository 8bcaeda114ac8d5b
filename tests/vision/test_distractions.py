import importlib.util
import pathlib

import mujoco
import numpy as np
import pytest
from PIL import Image

from ldg_jax.errors import InputError
from ldg_jax.vision.backgrounds import list_images, read_image
from ldg_jax.vision.distractions import Distraction, distract
from ldg_jax.vision.look import Look

SUITE = pathlib.Path(importlib.util.find_spec("dm_control").origin).parent / "suite"
FIELDS = {
    "color": {"colors"},
    "camera": {"camera_shift", "camera_turn"},
    "background": {"sky", "floor_opacity"},
    "lighting": {"ambient", "diffuse", "specular", "light_shift", "light_turn"},
}


def load(name):
    return mujoco.MjModel.from_xml_path(str(SUITE / f"{name}.xml"))


@pytest.fixture(scope="module")
def walker():
    return load("walker")


def look_of(model, **fields):
    return distract(model, 0, Distraction(**fields), 0.3)


def changed(a, b):
    return {name for name in vars(a) if not np.array_equal(getattr(a, name), getattr(b, name))}


def test_each_kind_changes_its_own_fields_whatever_it_is_combined_with(walker):
    clean, combined = Look.of(walker), look_of(walker, **dict.fromkeys(FIELDS, 0.5))
    assert not changed(clean, look_of(walker))
    for kind, fields in FIELDS.items():
        alone = look_of(walker, **{kind: 0.5})
        assert changed(clean, alone) == fields
        assert not changed(alone, combined) & fields
    other = look_of(walker, **dict.fromkeys(FIELDS, 0.5), distraction_seed=1)
    assert {"colors", "sky", "light_turn"} <= changed(combined, other)


def test_each_channel_of_a_material_moves_by_half_the_intensity(walker):
    colors = look_of(walker, color=0.4).colors
    np.testing.assert_allclose(np.abs(colors[1] - [0.7, 0.5, 0.3, 1]), [0.2] * 3 + [0], atol=1e-6)
    assert (colors[1:] == colors[1]).all()
    assert set(np.round(colors[0].astype(float), 3)) <= {0.8, 1.0}  # The white floor clips.


def test_geoms_of_one_plain_colour_change_together():
    geoms = "".join(f'<geom size="1" rgba="{red} .5 .5 1"/>' for red in (0.4, 0.4, 0.6))
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{geoms}</worldbody></mujoco>")
    colors = look_of(model, color=0.2).colors
    np.testing.assert_allclose(np.abs(colors - model.geom_rgba)[:, :3], 0.1, atol=1e-6)
    assert (colors[0] == colors[1]).all()


@pytest.mark.parametrize(
    ("name", "azimuths", "polars"),
    [
        ("finger", {-108, -72}, {33.3, 69.3}),  # It starts at atan(1 / 0.8) from the vertical.
        ("cartpole", {-108, -72}, {58, 90}),  # 76 + 18 would be below the horizon.
        ("walker", {-108.3, -72.3}, {40.5, 76.5}),  # From -90.3 and 58.5, about the mass.
        ("reacher", {-162, -18, 18, 162}, {18}),
    ],
)
def test_the_camera_orbits_to_the_ends_of_its_range(name, azimuths, polars):
    model = load(name)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    start, matrix, com = data.cam_xpos[0], data.cam_xmat[0].reshape(3, 3), data.subtree_com[1]
    pivot = com if name == "walker" else np.zeros(3)
    aim = start - matrix[:, 2] * np.linalg.norm(start - com)
    seen = []
    for seed in range(24):
        look = look_of(model, camera=0.8, distraction_seed=seed)
        position, (right, up, back) = start + look.camera_shift, (look.camera_turn @ matrix).T
        x, y, z = position - pivot
        assert np.linalg.norm([x, y, z]) == pytest.approx(np.linalg.norm(start - pivot))
        np.testing.assert_allclose(
            back, (position - aim) / np.linalg.norm(position - aim), atol=1e-5
        )
        seen.append([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z), np.arctan2(right[2], up[2])])
    azimuth, polar, roll = (set(angles) for angles in np.degrees(seen).round(1).T.tolist())
    assert (azimuth, polar) == (azimuths, polars)
    assert name == "reacher" or roll == {-18, 18}


def test_the_photograph_is_blended_into_the_sky_and_the_floor_fades(walker, tmp_path):
    Image.new("RGB", (30, 20), (200, 100, 0)).save(tmp_path / "a.png")
    look = look_of(walker, background=0.25, backgrounds=str(tmp_path))
    expected = 0.75 * Look.of(walker).sky[:, ::9, ::9] + [50, 25, 0]
    assert np.abs(look.sky[:, ::9, ::9] - expected).max() <= 1
    assert look.floor_opacity == pytest.approx(0.825)


def test_the_sky_shows_through_a_transparent_photograph(walker, tmp_path):
    Image.new("RGBA", (4, 4), (255, 0, 0, 0)).save(tmp_path / "a.png")
    look = look_of(walker, background=1, backgrounds=str(tmp_path))
    assert np.array_equal(look.sky, Look.of(walker).sky)


def test_the_default_photographs_are_installed():
    assert all(read_image(path, 32)[..., :3].std() > 5 for path in list_images(None))


def test_a_folder_is_searched_in_depth_and_nothing_is_decoded(tmp_path):
    images = ["480p/bear/00000.jpg", "480p/bus/00000.JPG", "b.PNG"]
    for name in [*images, "notes.txt", "._b.PNG", ".thumbnails/c.png", "d.png/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(str(tmp_path)) == [tmp_path / name for name in images]


@pytest.mark.parametrize(
    ("image", "name", "expected"),
    [
        (Image.new("L", (9, 5), 70), "a.png", (70, 70, 70, 255)),
        (Image.new("LA", (5, 9), (255, 128)), "a.png", (255, 255, 255, 128)),
        (Image.new("I;16", (3, 3), 70 * 257), "a.png", (70, 70, 70, 255)),
        (Image.new("I;16", (3, 3), 70 * 257), "a.tif", (70, 70, 70, 255)),
        (Image.new("CMYK", (1, 1), (255, 0, 0, 0)), "a.tif", (0, 255, 255, 255)),
        (Image.new("RGB", (3, 3), (0, 51, 255)).convert("P"), "a.gif", (0, 51, 255, 255)),
    ],
)
def test_every_kind_of_image_is_read(tmp_path, image, name, expected):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name, 4), np.tile(expected, (4, 4, 1)))


def test_a_photograph_is_turned_upright(tmp_path):
    left_is_white, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    left_is_white[:, :16] = 255
    exif[0x0112] = 6  # Turn clockwise to show.
    Image.fromarray(left_is_white).save(tmp_path / "a.jpg", exif=exif)
    pixels = read_image(tmp_path / "a.jpg", 8)[..., 0]
    assert pixels[0].min() > 240
    assert pixels[-1].max() < 15


def test_bad_backgrounds_and_intensities_are_refused(walker, tmp_path):
    def refuses(message, folder):
        with pytest.raises(InputError, match=message):
            look_of(walker, background=1, backgrounds=str(folder))

    refuses("is not a folder", tmp_path / "missing")
    refuses("holds no image", tmp_path)
    for content in (b"text", list_images(None)[0].read_bytes()[:5000]):
        (tmp_path / "broken.png").write_bytes(content)
        refuses(r"cannot read the background .*broken\.png", tmp_path)
    with pytest.raises(InputError, match="color must be at most 1"):
        Distraction(color=1.5)
