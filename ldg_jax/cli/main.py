"""`ldg`: finds the command, and turns errors into one line."""

import importlib
import os
import signal
import sys

from ldg_jax.errors import InputError, TrainingDiverged, unknown_name

# A command's module is imported only when it runs, so that `ldg --help` does not wait for JAX.
_COMMANDS = {
    "train": ("train", "Train a policy, or resume its run."),
    "eval": ("evaluate", "Score a policy under shifted physics or perception."),
    "adapt": ("adapt", "Repair a policy's perception, without rewards."),
    "report": ("report", "Write a page of curves, tables and latent plots."),
    "render": ("render", "Film a policy, under any shift."),
    "export": ("export", "Write a policy as one ONNX file."),
    "sweep": ("sweep", "Train and evaluate a grid of runs."),
    "bench": ("bench", "Time stepping, learning and acting on this machine."),
}


def _usage() -> str:
    commands = [f"  {name:<7}{meaning}" for name, (_, meaning) in _COMMANDS.items()]
    return "\n".join(
        [
            "usage: ldg COMMAND [--flag=value ...]",
            "",
            *commands,
            "",
            "`ldg COMMAND --help` lists a command's flags.",
        ]
    )


def _use_compile_cache() -> None:
    """Set through the environment, so that the user's own setting wins and children inherit it."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", os.path.join(home, "ldg_jax"))


def run(arguments: list[str]) -> int:
    """Runs a command line, and gives its exit status."""
    if not arguments or arguments[0] in ("--help", "-h", "help"):
        print(_usage())
        return 0
    try:
        if arguments[0] not in _COMMANDS:
            raise unknown_name("command", arguments[0], _COMMANDS)
        module = importlib.import_module(f"ldg_jax.cli.{_COMMANDS[arguments[0]][0]}")
        module.COMMAND.run(arguments[1:])
    except (InputError, TrainingDiverged, OSError) as error:
        print(f"ldg: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def main() -> None:
    """The entry point."""
    _use_compile_cache()
    sys.exit(run(sys.argv[1:]))
