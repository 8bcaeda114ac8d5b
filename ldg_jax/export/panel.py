"""One episode on screen: the robot, and beside it z, or what the policy sees."""

import functools
import os

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ldg_jax.envs.shifts import Shift
from ldg_jax.export.episode import Footage
from ldg_jax.export.scenery import Scenery

_PAPER, _INK, _FAINT, _ALERT = "#14171c", "#f0f2f5", "#8b93a1", "#ff5a4d"
_LINES = ("#5ab4f0", "#f5b041", "#58d6a0", "#c89bf5")
_MOST_LANES = 16
_MOST_LABELLED_EVENTS = 3
_OVERSAMPLING = 3
"""Pillow's lines have hard edges, so they are drawn large and scaled down."""


def events(shift: Shift, steps: int) -> dict[int, list[str]]:
    """What happens during an episode, by the first step that it affects."""
    found: dict[int, list[str]] = {}
    if shift.dead_motor is not None and shift.failure_step < steps:
        found[shift.failure_step] = [f"motor {shift.dead_motor} dies"]
    periods = {"new physics": shift.change_every, "push": shift.push_every * bool(shift.push)}
    for name, period in periods.items():
        for step in range(period, steps, period) if period else ():
            found.setdefault(step, []).append(name)
    return found


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    folder = os.path.join(matplotlib.get_data_path(), "fonts", "ttf")
    return ImageFont.truetype(os.path.join(folder, "DejaVuSans.ttf"), size)


class Panel:
    """`period` is the seconds in a step, and `seconds` the length of the film."""

    def __init__(
        self,
        name: str,
        shift: Shift,
        footage: Footage,
        scenery: Scenery,
        period: float,
        seconds: float,
        side: tuple[int, int],
    ) -> None:
        self._name, self._shift, self._footage, self._scenery = name, shift, footage, scenery
        self._period, self._seconds, self._side = period, seconds, side
        self._unit = max(8, side[0] // 28)
        """The height of the text, and the margin."""
        self._sees = footage.observation.ndim == 4
        self._events = events(shift, len(footage.reward))
        self._blank, self._chart = self._draw_chart(False), self._draw_chart(True)

    def pictures(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The robot and its side picture. An episode that has ended stands still."""
        step = min(int(time / self._period + 1e-6), len(self._footage.reward) - 1)
        return self._robot(step), self._seen(step) if self._sees else self._traced(step)

    def _robot(self, step: int) -> np.ndarray:
        footage, shift, unit = self._footage, self._shift, self._unit
        dead = shift.dead_motor if step >= shift.failure_step else None
        picture = self._scenery.picture(footage.qpos[step], footage.goal[step], dead)
        image = Image.fromarray(picture)
        draw, font = ImageDraw.Draw(image), _font(unit)

        def caption(text: str, row: float, color: str = _INK) -> None:
            while font.getlength(text) > image.width - 2 * unit:
                text = "…" + text[2:]
            box = draw.textbbox((unit, row), text, font)
            draw.rectangle(np.add(box, [-3, -3, 3, 3]).tolist(), _PAPER)
            draw.text((unit, row), text, color, font)

        caption(self._name, 0.6 * unit)
        caption(str(shift), 2.2 * unit)
        status = f"{step * self._period:.1f} s, return {footage.reward[: step + 1].sum():z,.0f}"
        caption(status, image.height - 1.8 * unit)
        if self._scenery.has_stand_ins:
            caption("meshes are drawn as primitives", 3.8 * unit, _FAINT)
        recent = [at for at in self._events if 0 <= (step - at) * self._period < 1]
        news = ", ".join(self._events[max(recent)]) if recent else ""
        if footage.diverged[step] or footage.terminated[step]:
            news = "the simulation diverged" if footage.diverged[step] else "episode terminated"
        if news:
            caption(news, image.height - 3.4 * unit, _ALERT)
        return np.asarray(image)

    def _seen(self, step: int) -> np.ndarray:
        (width, height), image = self._side, self._blank.copy()
        size = max(1, min(width, height - 3 * self._unit))
        frame = Image.fromarray(self._footage.observation[step])
        frame = frame.resize((size, size), Image.Resampling.NEAREST)
        image.paste(frame, ((width - size) // 2, height - size - self._unit // 2))
        return np.asarray(image)

    def _traced(self, step: int) -> np.ndarray:
        """The chart is drawn once, and uncovered as time passes."""
        image, edge = self._blank.copy(), round(self._column(step)) + 1
        image.paste(self._chart.crop((0, 0, edge, image.height)))
        return np.asarray(image)

    def _column(self, step: int | np.ndarray) -> np.ndarray:
        share = np.asarray(step) * self._period / self._seconds
        return self._unit + share * (self._side[0] - 2 * self._unit)

    def _draw_chart(self, with_lines: bool) -> Image.Image:
        (width, height), unit, scale = self._side, self._unit, _OVERSAMPLING
        series, title = (
            self._footage.latent[:, :_MOST_LANES],
            "z, the policy's view of its physics",
        )
        if self._footage.latent.shape[1] > _MOST_LANES:
            title = f"z, its first {_MOST_LANES} dimensions"
        elif not series.size:
            series, title = self._footage.reward[:, None], "reward (this policy has no z)"
        image = Image.new("RGB", (scale * width, scale * height), _PAPER)
        top, bottom = 2.4 * unit, height - 1.8 * unit
        if with_lines:
            # Each dimension has its own lane, and all have one scale.
            lane, low, high = (bottom - top) / series.shape[1], series.min(0), series.max(0)
            heights = (series - (low + high) / 2) / max((high - low).max(), 1e-9)
            columns = self._column(np.arange(len(series)))
            for index, line in enumerate(heights.T):
                points = np.stack([columns, top + lane * (index + 0.5 - line)], axis=-1)
                color = _LINES[index % len(_LINES)]
                ImageDraw.Draw(image).line((scale * points).ravel().tolist(), color, scale + 1)
        image = image.reduce(scale)
        draw, font = ImageDraw.Draw(image), _font(unit)
        draw.text((unit, 0.6 * unit), "what the policy sees" if self._sees else title, _INK, font)
        if self._sees:
            return image
        draw.line((unit, bottom, width - unit, bottom), _FAINT)
        draw.text((width - unit, bottom + 2), f"{self._seconds:.3g} s", _FAINT, font, "ra")
        for step, names in self._events.items():
            column = float(self._column(step))
            draw.line((column, top, column, bottom), _ALERT)
            if len(self._events) <= _MOST_LABELLED_EVENTS:
                draw.text((column, bottom + 2), ", ".join(names), _ALERT, font, "ma")
        return image
