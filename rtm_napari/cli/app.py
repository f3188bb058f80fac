"""The table of commands, and how their failures reach the user."""

import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from rtm_core import RtmError, WeightsUnavailable
from rtm_napari.cli import history, images, labels, opening, results, scale, status, topics, training_sets
from rtm_napari.cli.flags import (
    CLASS,
    EXPORT,
    FEATURES,
    IMPORT,
    LASTING,
    MODEL,
    TRAINING_SET,
    Flags,
    with_flags,
)

COMMANDS: dict[str, tuple[Callable[..., None], tuple[Flags, ...]]] = {
    "open": (opening.open_window, ()),
    "init": (images.init, (FEATURES, LASTING)),
    "discover": (topics.discover, (MODEL,)),
    "name": (topics.name, ()),
    "label": (labels.label, (IMPORT,)),
    "train": (topics.train, (MODEL,)),
    "export": (results.export, (EXPORT,)),
    "predict": (results.predict, (EXPORT,)),
    "evaluate": (results.evaluate, (IMPORT,)),
    "report": (results.report, ()),
    "status": (status.status, ()),
    "topics": (status.list_topics, ()),
    "merge": (topics.merge, ()),
    "split": (topics.split, ()),
    "recount": (topics.recount, ()),
    "ignore": (topics.ignore, ()),
    "class": (labels.edit_class, (CLASS,)),
    "accept": (labels.accept, ()),
    "done": (training_sets.done, ()),
    "training-set": (training_sets.training_set, (TRAINING_SET,)),
    "unlabel": (labels.unlabel, ()),
    "undo": (history.undo, ()),
    "redo": (history.redo, ()),
    "add": (images.add, ()),
    "remove": (images.remove, ()),
    "relink": (images.relink, ()),
    "exclude": (images.exclude, ()),
    "configure": (images.configure, (FEATURES, LASTING)),
    "scale": (scale.scale, ()),
    "save-model": (results.save_model, ()),
    "use-model": (results.use_model, ()),
    "recover": (status.recover, ()),
}
"""Each command's function, and the settings whose fields become its flags."""


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"rtm-napari {version('rtm-napari')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Class masks for a collection of images: discover topics, name them, add labels, train, export."""


def build(chosen: str | None) -> typer.Typer:
    """The application with one command and its flags, or with all commands for listing them."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name, (function, flags) in COMMANDS.items():
        if name == chosen or chosen not in COMMANDS:
            app.command(name)(with_flags(function, flags if name == chosen else ()))
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 for a mistake or a skipped file, 2 for wrong usage."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # A name must not stop a command in a narrow locale.
    chosen = words[0] if words else None
    if arguments is None and chosen != "open":
        _spare_the_collector()
    try:
        # Given no list, typer reads the arguments itself and expands wildcards on Windows.
        given = (None if arguments is None else words) if words else ["--help"]
        return build(chosen)(given, prog_name="rtm", standalone_mode=False) or 0
    except typer.TyperException as error:
        command = f"rtm {chosen}" if chosen in COMMANDS else "rtm"
        return _fail(f"{error.format_message()}\nSee `{command} --help`.", error.exit_code)
    except typer.Abort:
        return _fail("Stopped. Nothing was changed.")
    except WeightsUnavailable as error:
        return _fail(
            f"{error}\nGive a local copy with `--weights FILE`, or go without: `--features classic` "
            "on `rtm init` or `rtm configure`."
        )
    except RtmError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error}. Check the path, its permissions and the free space.")


def _spare_the_collector() -> None:
    """Walking the objects of the imported libraries, again and again and at exit, costs half a second."""
    gc.set_threshold(30_000)
    atexit.register(gc.freeze)


def _fail(message: str, status: int = 1) -> int:
    typer.echo(f"Error: {message}", err=True)
    return status
