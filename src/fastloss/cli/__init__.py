"""The `fastloss` command: parse, call the API, show."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import typer

import fastloss

from ..errors import InputError
from ..show.text import visible
from . import demo
from .commands import audit, compare, explain, fit, formula, predict, score, sweep
from .options import with_shared_options
from .unheeded import StrictCommand


def _app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        help="How wrong is this set of weights on my data, as one number?",
        callback=_before_the_command,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help starts faster, and brackets in users' text stay text
    )

    def add(command: Callable[..., Any], with_options: Callable[..., Callable[..., None]]) -> None:
        # Options take time to set up, so a command that is not called has only its name and its help.
        run = with_options(command) if command.__name__ in arguments else lambda: None
        app.command(command.__name__, cls=StrictCommand, help=command.__doc__)(run)

    for command in (audit.audit, fit.fit, compare.compare, score.score, sweep.sweep, explain.explain):
        add(command, with_shared_options)
    add(predict.predict, partial(with_shared_options, without=predict.UNUSED_OPTIONS))
    app.command(cls=StrictCommand)(formula.formula)
    app.command()(demo.demo)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fastloss {fastloss.__version__}")
        raise typer.Exit


def _before_the_command(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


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
        _app(sys.argv[1:])(prog_name="fastloss")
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
