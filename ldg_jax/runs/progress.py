"""What a run shows on standard error."""

import sys
import time

from tqdm import tqdm

_BAR = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} steps, {desc}"
_LOG_SECONDS = 30.0


class Progress:
    """A bar on a terminal. In a log file, a line every half minute."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._bar: tqdm | None = None
        self._shown = -_LOG_SECONDS

    def say(self, message: str) -> None:
        """Ends the bar, and writes a line."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None
        if self.enabled:
            print(message, file=sys.stderr, flush=True)

    def show(self, step: int, total_steps: int, speed: float, state: str) -> None:
        """Shows the state of the run."""
        left = tqdm.format_interval((total_steps - step) / speed)
        text = f"{speed:,.0f} steps/s, {state}, {left} left"
        if self.enabled and sys.stderr.isatty():
            if self._bar is None:
                self._bar = tqdm(
                    total=total_steps, unit_scale=True, bar_format=_BAR, dynamic_ncols=True
                )
            self._bar.n = step
            self._bar.set_description_str(text)
        elif time.monotonic() - self._shown >= _LOG_SECONDS:
            self._shown = time.monotonic()
            self.say(f"{step:,}/{total_steps:,} steps, {text}")
