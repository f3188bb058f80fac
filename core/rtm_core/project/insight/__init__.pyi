from .accuracy import HeldOut, held_out, obstacle
from .advice import can_train, next_step
from .changes import Changes, change_map, compare
from .context import ContextTable, ContextView, context_table, meeting_images
from .inspect import Explanation, explain
from .maps import context_map, meeting_map, probability_map, uncertainty_map
from .overview import Entry, Query, list_images
from .places import Place, Region, label_names
from .report import write_report
from .suggest import next_to_label
from .survey import Survey, surveying
from .thumbnails import image_thumbnail, region_thumbnail

__all__ = [
    "Changes",
    "ContextTable",
    "ContextView",
    "Entry",
    "Explanation",
    "HeldOut",
    "Place",
    "Query",
    "Region",
    "Survey",
    "can_train",
    "change_map",
    "compare",
    "context_map",
    "context_table",
    "explain",
    "held_out",
    "image_thumbnail",
    "label_names",
    "list_images",
    "meeting_images",
    "meeting_map",
    "next_step",
    "next_to_label",
    "obstacle",
    "probability_map",
    "region_thumbnail",
    "surveying",
    "uncertainty_map",
    "write_report",
]
