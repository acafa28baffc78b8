"""The `fastloss` command: parse, call the API, show."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys

import typer

from ..errors import InputError
from ..show.text import visible
from . import commands, demo
from .options import with_shared_options

app = typer.Typer(
    help="How wrong is this set of weights on my data, as one number?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts faster, and brackets in users' text stay text
)
for command in (commands.score, commands.compare, commands.sweep, commands.explain, commands.fit):
    app.command()(with_shared_options(command))
app.command()(demo.demo)


def main() -> None:
    # Imports make many objects and no garbage. Not looking through them, now or at exit, saves 70 ms.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    run()


def run() -> None:
    if sys.stderr is None:  # it was closed, and `print` would turn to stdout instead
        sys.stderr = io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fastloss")
    except MemoryError:
        sys.exit("fastloss: out of memory. Try --stream, or fewer candidates")
    except (ValueError, TypeError, OSError, ImportError) as error:
        if os.environ.get("FASTLOSS_TRACEBACK"):
            raise
        sys.exit(f"fastloss: {visible(_message(error))}")


def _message(error: Exception) -> str:
    """With any advice in terms of options instead of keyword arguments."""
    if not isinstance(error, InputError) or error.advice is None:
        return str(error)
    text, option, value = error.advice
    return error.problem + text.format(f"--{option.replace('_', '-')}" + ("" if value is None else f" {value!r}"))
