"""Topics, the classes that own them, and their colours. Every edit returns a new legend."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from rtm_core.arrays import Array
from rtm_core.colors import next_color
from rtm_core.errors import RtmError
from rtm_core.limits import MAX_CLASSES
from rtm_core.objects.settings import ClassSettings
from rtm_core.settings import changed

BACKGROUND = "background"
Color = Annotated[str, Field(pattern=r"^#[0-9a-f]{6}$")]
ClassId = Annotated[int, Field(ge=1, le=255)]


class Record(BaseModel):
    """Base of everything that project.json holds."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class Topic(Record):
    """A latent appearance shared across the collection."""

    id: int = Field(ge=1, le=0xFFFF)
    color: Color
    class_id: ClassId | None = None
    ignored: bool = False
    """An ignored topic is 0 in class masks, whatever its name."""
    struck: tuple[str, ...] = ()
    """The ids of the examples that the user says do not belong to it."""


class Class(Record):
    """A name and colour given by the user."""

    id: ClassId
    name: str = Field(min_length=1)
    color: Color
    implicit: bool = False
    """Made by naming a topic, so it goes when it has neither topics nor labels."""
    settings: ClassSettings = Field(default_factory=ClassSettings)


def clean_name(name: str) -> str:
    """A name on one line, in the one Unicode form, so that names that look equal are equal."""
    return " ".join(unicodedata.normalize("NFC", name).split())


class Legend(Record):
    topics: tuple[Topic, ...] = ()
    classes: tuple[Class, ...] = ()
    last_class_id: int = Field(0, ge=0, le=255)

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        ids = {item.id for item in self.classes}
        if len(ids) < len(self.classes) or {topic.class_id for topic in self.topics} - {None} - ids:
            raise ValueError("class ids are repeated or missing")
        return self

    @property
    def names(self) -> dict[int, int]:
        """The class id of each topic that is named and not ignored."""
        return {topic.id: topic.class_id for topic in self.topics if topic.class_id and not topic.ignored}

    @property
    def struck(self) -> frozenset[str]:
        """The ids of the examples that are struck out."""
        return frozenset(example for topic in self.topics for example in topic.struck)

    @property
    def unnamed(self) -> list[int]:
        """The ids of the topics that are neither named nor ignored."""
        return [topic.id for topic in self.topics if not (topic.class_id or topic.ignored)]

    @property
    def counted(self) -> dict[int, ClassSettings]:
        """The settings of the classes that are counted, by id."""
        return {item.id: item.settings for item in self.classes if item.settings.count}

    @property
    def backgrounds(self) -> list[int]:
        """The ids of the classes that are 0 in exports."""
        return [item.id for item in self.classes if item.settings.background]

    def lookup(self) -> Array:
        """The table that turns a topic map into a class map."""
        table = np.zeros(max((topic.id for topic in self.topics), default=0) + 1, np.uint8)
        table[list(self.names)] = list(self.names.values())
        return table

    def topic(self, id: int) -> Topic:
        for topic in self.topics:
            if topic.id == id:
                return topic
        if not self.topics:
            raise RtmError("There are no topics yet. Discover them first.")
        raise RtmError(f"There is no topic {id}. The topics are {', '.join(str(t.id) for t in self.topics)}.")

    def get_class(self, key: int | str) -> Class:
        """The class with this id or name."""
        for item in self.classes:
            if item.name == clean_name(key) if isinstance(key, str) else item.id == key:
                return item
        known = ", ".join(f"{item.id} ({item.name})" for item in self.classes) or "none yet"
        raise RtmError(f"There is no class {key!r}. The classes are: {known}.")

    def has_name(self, name: str) -> bool:
        return any(item.name == clean_name(name) for item in self.classes)

    def with_topic(self, id: int, **changes: Any) -> Self:
        changed = self.topic(id).but(**changes)
        return self.but(topics=tuple(changed if topic.id == id else topic for topic in self.topics))

    def with_classes(self, classes: Iterable[Class]) -> Self:
        """These classes, in place of those with their ids."""
        by_id = {item.id: item for item in (*self.classes, *classes)}
        if len(by_id) > MAX_CLASSES:
            raise RtmError(f"A project holds at most {MAX_CLASSES} classes. Merge or delete some first.")
        ordered = tuple(by_id[id] for id in sorted(by_id))
        return self.but(classes=ordered, last_class_id=max([self.last_class_id, *by_id]))

    def with_name(
        self, name: str, id: int | None = None, color: str | None = None, implicit: bool = False
    ) -> Self:
        """With a class of this name, which if new gets the id and colour asked for, if they are free."""
        if not clean_name(name):
            raise RtmError("A class needs a name.")
        if self.has_name(name):
            return self
        ids, colors = {item.id for item in self.classes}, {item.color for item in self.classes}
        if id is None or id in ids or not 1 <= id <= 255:
            # A deleted class's id is used again only when the 8 bits run out.
            id = self.last_class_id + 1 if self.last_class_id < 255 else min(set(range(1, 256)) - ids)
        if color is None or color in colors:
            color = next_color(colors | {topic.color for topic in self.topics})
        return self.with_classes([Class(id=id, name=clean_name(name), color=color, implicit=implicit)])

    def named(self, names: Mapping[int, str], painted: Collection[int]) -> Self:
        """Topics moved to the classes with these names, or to none. `painted` classes have labels."""
        legend = self
        for id, name in names.items():
            if clean_name(name):
                legend = legend.with_name(name, color=legend.topic(id).color, implicit=True)
                legend = legend.with_topic(id, class_id=legend.get_class(name).id, ignored=False)
            else:
                legend = legend.with_topic(id, class_id=None)
        vacated = {self.topic(id).class_id for id in names} - {topic.class_id for topic in legend.topics}
        kept = (c for c in legend.classes if not (c.implicit and c.id in vacated and c.id not in painted))
        return legend.but(classes=tuple(kept))

    def renamed(self, id: int, name: str) -> Self:
        if not clean_name(name):
            raise RtmError("A class needs a name. To remove the class, delete it.")
        if self.has_name(name) and self.get_class(name).id != id:
            raise RtmError(f"There is a class called {name!r} already. Merge the two, or pick another name.")
        return self.with_classes([self.get_class(id).but(name=clean_name(name))])

    def configured(self, id: int, fields: Mapping[str, Any]) -> Self:
        """With fields of a class's `ClassSettings` changed. Being counted ends being background, and back."""
        item = self.get_class(id)
        opposites = {"count": "background", "background": "count"}
        given = {name: value for name, value in fields.items() if value is not None}
        ended = {other: False for name, other in opposites.items() if given.get(name)}
        settings = changed(item.settings, ended | given)
        if settings.count and settings.background:
            raise RtmError(f"{item.name} cannot be both counted and background. Choose one.")
        return (
            self
            if settings == item.settings
            else self.with_classes([item.but(settings=settings, implicit=False)])
        )

    def with_rest_as_background(self) -> Self:
        """With every unnamed topic in the background class, which is made if there is none."""
        name = next((item.name for item in self.classes if item.settings.background), BACKGROUND)
        legend = self.with_name(name).named(dict.fromkeys(self.unnamed, name), ())
        return legend.configured(legend.get_class(name).id, {"background": True})

    def without_class(self, id: int, heir: int | None) -> Self:
        """Without a class, whose topics go to `heir` or lose their name."""
        topics = tuple(topic.but(class_id=heir) if topic.class_id == id else topic for topic in self.topics)
        return self.but(topics=topics, classes=tuple(item for item in self.classes if item.id != id))
