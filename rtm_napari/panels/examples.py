"""Showing and visiting the regions that a survey picked."""

from __future__ import annotations

from functools import partial

from qtpy.QtCore import QObject

from rtm_core.project.insight import Patch, Place, Region, region_thumbnail
from rtm_napari.controller.controller import Controller
from rtm_napari.panels.pictures import Pictures, Render
from rtm_napari.panels.watching import Surveys


def region_pictures(controller: Controller, side: int, parent: QObject) -> Pictures:
    """Thumbnails keyed by `Region`."""
    pictures = Pictures(controller, partial(region_thumbnail, side=side), parent)
    Surveys.of(controller).dropped.connect(pictures.clear)
    controller.model_changed.connect(pictures.renew)
    return pictures


def patch_pictures(controller: Controller, render: Render, parent: QObject) -> Pictures:
    """Thumbnails keyed by `Patch`. They show no prediction, so they outlast a retrain."""
    pictures = Pictures(controller, render, parent)
    Surveys.of(controller).dropped.connect(pictures.clear)
    return pictures


def highlight(controller: Controller, topic: int) -> None:
    """Select a topic. If the open image lacks it there would be nothing to see, so go to one that has it."""
    controller.select_topic(topic)
    survey = Surveys.of(controller).survey
    if survey and survey.typical.get(topic) and survey.lacks(controller.image or "", topic):
        visit(controller, survey.typical[topic][0].region)


def visit(controller: Controller, region: Region | Patch) -> None:
    """Open the image of a region or patch, centred on it."""

    def go(place: Place) -> None:
        controller.go_to(place.image, place.plane, (place.row, place.column))

    controller.run("visit", lambda snapshot, _: region.place(snapshot), go, urgent=True)
