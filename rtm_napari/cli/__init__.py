"""The `rtm` command. Its modules import the numerical libraries late, so that `rtm --help` is quick."""

from rtm_napari.cli.app import main

__all__ = ["main"]
