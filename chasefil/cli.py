"""The command line. Each command is a shell over one public function, imported late so that ``--help`` is quick."""

import argparse
import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import chasefil
from chasefil._util import heap
from chasefil.exceptions import ChasefilError

if TYPE_CHECKING:
    from chasefil.results.run import Run


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 1 if anything failed, and else 0."""
    options = vars(_parser().parse_args(arguments))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
        try:
            failures = options.pop("command")(**options)
        except (ChasefilError, OSError) as error:
            failures = [str(error)]
        except KeyboardInterrupt:
            _complain("interrupted; what was finished is kept")
            return 130
    for failure in failures:
        _complain(failure)
    return 1 if failures else 0


def console() -> NoReturn:
    """The program itself. Collecting garbage among the libraries' own objects would take a fifth of a short run."""
    options = _parser().parse_args()  # help and mistakes end here, before the slow imports
    status: list[int] = []
    atexit.register(_leave, status)  # the first to be registered runs last, after the libraries have tidied up
    if sys.argv[1] == "run":
        heap.share_one_heap()
        heap.keep_freed_memory()
        gc.disable()
        import_module("chasefil.pipeline.batch")
        if not Path(options.out).exists():  # an old folder may have nothing to measure
            import_module("chasefil.segmentation.detector")
        gc.freeze()
        gc.enable()
    status.append(main())
    sys.exit(status[0])


def _leave(status: list[int]) -> None:
    """End a finished command without taking its thousands of modules apart, which takes a quarter of a second."""
    if status:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status[0])


def _complain(message: str) -> None:
    print(f"chasefil: {message}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("chasefil", description=chasefil.__doc__)
    parser.add_argument("--version", action="version", version=f"chasefil {chasefil.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any, summary: str) -> Any:
        added = commands.add_parser(function.__name__.strip("_"), help=summary, description=summary)
        added.set_defaults(command=function)
        added.add_argument("--quiet", dest="progress", action="store_false", help="show no progress bars")
        return added.add_argument

    add = command(_demo, "simulate a few CHASE scans and do the whole job on them")
    add("--out", default="chasefil-demo", metavar="DIR", help="folder for the results (default: %(default)s)")

    add = command(_run, "detect, measure and track the filaments in H-alpha files")
    add("inputs", nargs="*", metavar="INPUT", help="a cube, an image, or a folder of them")
    add("--out", required=True, metavar="DIR", help="folder for the results; a second run adds to it")
    add("--date", metavar="TIME", help="UTC time of the one input that has none, such as 2023-09-16T04:16:00")
    add("--time-pattern", metavar="PATTERN", help="how the names give the time, such as %%Y%%m%%d%%H%%M%%Sf")
    add("--north", type=float, metavar="DEGREES", help="solar north, anticlockwise from the top of the images")
    add("--mirror", action="store_true", help="the images have east on the right")
    add("--tracker", choices=["overlap", "csrt"], default="overlap", help="csrt is the paper's (default: overlap)")
    add("--weights", metavar="FILE", help="from 'chasefil train', 'shipped' or 'chase' (default: the folder's own)")
    add("--masks", metavar="DIR", help="masks that replace the detector, named as the frames are")
    add("--no-prominences", dest="prominences", action="store_false", help="do not search the sky above the limb")
    add("--drop", action="append", default=[], metavar="STEM", help="take this frame out of the folder")
    add("--device", metavar="cpu|cuda", help="for the network (default: cuda where there is one)")
    add("--workers", type=int, default=1, metavar="N", help="processes on this machine (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers see the same paths")
    add("--no-report", dest="report", action="store_false", help="draw no pictures and write no report.html")
    add("--overwrite", action="store_true", help="measure these inputs again if their settings have changed")

    add = command(_label, "make training pairs from scans, by K-means on their spectra")
    add("inputs", nargs="+", metavar="INPUT", help="a cube, or a folder of them")
    add("--out", required=True, metavar="DIR", help="gets the folders images and labels")
    add("--classes", metavar="FILE", help="saved SpectralClasses to apply (default: fit each scan anew)")

    add = command(_train, "train the detector on labelled images")
    add("images", metavar="IMAGES", help="a folder of images")
    add("labels", metavar="LABELS", help="a folder of masks with the same stems, or a COCO file")
    add("--unlabelled", metavar="DIR", help="clear images without labels, which the network labels and learns from")
    add("--out", required=True, metavar="FILE", help="the weights to write, such as mine.safetensors")
    add("--preset", choices=["default", "paper"], default="default", help="the network and its training")
    add("--start-from", metavar="FILE", help="weights to fine-tune, or 'shipped'")
    add("--steps", type=int, metavar="N", help="batches to train on (default: the preset's)")
    add("--device", metavar="cpu|cuda", help="(default: cuda where there is one)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--resume", action="store_true", help="carry on from an interrupted run")
    return parser


def _demo(**options: Any) -> list[str]:
    return _summarise(chasefil.demo(**options))


def _run(north: float | None, **options: Any) -> list[str]:
    import astropy.units as u

    return _summarise(chasefil.run(north=None if north is None else north * u.deg, **options))


def _summarise(result: "Run") -> list[str]:
    news = result.news
    assert news is not None
    for line in news.suspects:
        _complain(line)
    print("{} frame(s), {} filament(s), {} track(s), {} event(s)".format(*news.totals))
    for event in news.events:
        place = f"({event['x'].value:.0f}, {event['y'].value:.0f}) arcsec, {event['area'].value:.0f} arcsec2"
        if event["lost_fraction"] < 0.995:
            place += f", {event['lost_fraction']:.0%} of it lost"
        state = "confirmed" if event["confirmed"] else "unconfirmed"
        print(f"{event['time'].isot[:19]}  track {event['track']}  {event['event']}  {place}  {state}")
    print(f"Catalogue: {result.folder / 'catalog.ecsv'}")
    if (result.folder / "report.html").exists():
        print(f"Pictures:  {result.folder / 'pictures'}\nReport:    {result.folder / 'report.html'}")
    return result.failures


def _label(classes: str | None, **options: Any) -> list[str]:
    table = chasefil.label_scans(labeler=chasefil.SpectralClasses.load(classes) if classes else None, **options)
    statuses = list(table["status"])
    print(f"{statuses.count('ok')} pair(s) written to {options['out']}, {statuses.count('skipped')} file(s) skipped")
    return [f"{row['file']}: {row['reason']}" for row in table if row["status"] == "failed"]


def _train(**options: Any) -> list[str]:
    print(chasefil.train(**options))
    return []
