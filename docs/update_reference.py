"""Rewrite the generated tables of reference.md: `python docs/update_reference.py`."""

import re
from collections.abc import Iterator
from pathlib import Path

import typer

from rtm_napari.cli import app, flags

PAGE = Path(__file__).with_name("reference.md")


def commands() -> Iterator[str]:
    yield "| command | what it does | options |\n|---|---|---|"
    listing = typer.main.get_command(app.build(None))
    for name, command in listing.commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        words = [
            ("{}" if p.required else "[{}]").format(p.metavar + "..." * (p.nargs < 0)) for p in arguments
        ]
        options = [f"`{p.opts[0]}`" for p in command.params if p not in arguments]
        options += [f"[{_title(group).lower()}](#{_anchor(group)})" for group in app.COMMANDS[name][1]]
        usage = " ".join(["rtm", name, *words]).replace("|", "\\|")
        yield f"| `{usage}` | {command.help.splitlines()[0]} | {', '.join(options)} |"


def settings() -> Iterator[str]:
    for group in (flags.FEATURES, flags.MODEL, flags.IMPORT, flags.EXPORT, flags.TRAINING_SET):
        yield f"\n### {_title(group)}\n\n| flag | default | values | meaning |\n|---|---|---|---|"
        for name, field in group.fields().items():
            limits = [
                getattr(limit, end) for limit in field.metadata for end in ("ge", "le") if hasattr(limit, end)
            ]
            values = ", ".join(flags.choices(field)) or " to ".join(f"{limit:,}" for limit in limits)
            yield f"| `{flags.flag(name)}` | {flags.shown(field.default)} | {values} | {field.description} |"


def _title(group: flags.Flags) -> str:
    return group.reference.partition(":")[2].replace("Settings", " settings")


def _anchor(group: flags.Flags) -> str:
    return _title(group).lower().replace(" ", "-")


def updated(text: str) -> str:
    """The page with what lies between each `<!-- name -->` and `<!-- end -->` made anew."""
    tables = {"commands": commands, "settings": settings}
    return re.sub(
        r"<!-- (commands|settings) -->.*?<!-- end -->",
        lambda found: "\n".join([f"<!-- {found[1]} -->", *tables[found[1]](), "<!-- end -->"]),
        text,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
