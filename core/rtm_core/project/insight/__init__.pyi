from .accuracy import HeldOut, held_out, obstacle
from .advice import can_train, next_step
from .changes import Changes, change_map, compare
from .context import ContextTable, ContextView, context_table, meeting_images
from .examples import TopicExample, topic_examples
from .inspect import Explanation, explain
from .maps import context_map, meeting_map, probability_map, uncertainty_map
from .overview import Entry, Query, list_images
from .places import Patch, Place, Region, label_names
from .report import write_report
from .scales import (
    ScaleComparison,
    ScaleInUse,
    at_scale,
    compare_scales,
    duration,
    scale_in_use,
    scale_preview,
)
from .suggest import Question, next_question, next_to_label
from .survey import Survey, surveying
from .thumbnails import image_thumbnail, patch_close_up, patch_thumbnail, question_picture, region_thumbnail

__all__ = [
    "Changes",
    "ContextTable",
    "ContextView",
    "Entry",
    "Explanation",
    "HeldOut",
    "Patch",
    "Place",
    "Query",
    "Question",
    "Region",
    "ScaleComparison",
    "ScaleInUse",
    "Survey",
    "TopicExample",
    "at_scale",
    "can_train",
    "change_map",
    "compare",
    "compare_scales",
    "context_map",
    "context_table",
    "duration",
    "explain",
    "held_out",
    "image_thumbnail",
    "label_names",
    "list_images",
    "meeting_images",
    "meeting_map",
    "next_question",
    "next_step",
    "next_to_label",
    "obstacle",
    "patch_close_up",
    "patch_thumbnail",
    "probability_map",
    "question_picture",
    "region_thumbnail",
    "scale_in_use",
    "scale_preview",
    "surveying",
    "topic_examples",
    "uncertainty_map",
    "write_report",
]
