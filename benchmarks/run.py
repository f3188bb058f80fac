"""Quality, corrections, speed, size and the time of each command, as Markdown tables.

DATA holds one folder per set, with images/, masks/, scribbles/, classes.txt, train.txt and test.txt.
caltech5 needs only images/.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import commands
import corrections
import quality
import size
import speed
from rtm_napari.samples import sample_folder
from sets import SETS, DataSet, print_table


def gather(columns: dict[str, Callable[[Path], Iterable[tuple]]]) -> dict[str, list]:
    """Run each column's measurements in a scratch folder, and sort them into rows by title."""
    rows = defaultdict(list)
    for measure in columns.values():
        with tempfile.TemporaryDirectory() as work:
            for title, *values in measure(Path(work)):
                rows[title].append(values if values[1:] else values[0])
    return rows


def beside(times: list[tuple[float, float | None]]) -> list[str]:
    """Our seconds and the peer's on each set, then the geometric mean of how much faster we are."""
    ratios = [theirs / ours for ours, theirs in times if theirs]
    cells = [f"{ours:.2f} / {theirs:.2f}" if theirs else f"{ours:.2f}" for ours, theirs in times]
    return [*cells, f"{statistics.geometric_mean(ratios):.1f}×" if ratios else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", default=["quality", "corrections", "speed", "size", "commands"])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--peers", help="a command that takes a peer's name and a set, and prints its times")
    options = parser.parse_args()
    folders = {name: options.data / name for name in options.sets}
    for title, part in {"quality": quality, "corrections": corrections}.items():
        if title in options.parts:
            columns = {
                name: lambda work, f=f, part=part: part.measure(DataSet(f), work)
                for name, f in folders.items()
            }
            print_table(title, options.sets, gather(columns))
    if "speed" in options.parts:
        columns = {
            name: partial(speed.measure, DataSet(f), peers=options.peers) for name, f in folders.items()
        }
        rows = {title: beside(times) for title, times in gather(columns).items()}
        print_table("seconds, ours / peer's", [*options.sets, "faster"], rows)
    if "size" in options.parts:
        photos, tiles = DataSet(options.data / "msrc21"), DataSet(options.data / "aerial")
        count = len(photos.names("all"))
        columns = {
            f"{copies * count} images": partial(size.many, photos, copies=copies) for copies in (1, 10)
        }
        columns[f"{size.HUGE_SIDE}² pixels"] = partial(size.huge, tiles)
        print_table("step", list(columns), gather(columns))
    if "commands" in options.parts:
        collections = {"tissue sample": sample_folder("tissue"), "caltech5": options.data / "caltech5/images"}
        columns = {name: partial(commands.measure, folder) for name, folder in collections.items()}
        print_table("`rtm`, seconds", list(columns), gather(columns))


if __name__ == "__main__":
    main()
