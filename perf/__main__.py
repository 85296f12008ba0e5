"""Times clmath's backends and the installed peers on the default device, and checks each result.

A case is OPERATION:TYPE:SIZES[:OPTION]..., for example
  gemm:float32:512x512x512:batch=64:trans=TN:alpha=0.6:beta=1.5:trans_c:offset=1    (M x N x K)
  dft:complex64:256x1024:batch=13:axes=0:inverse:norm=ortho:inplace
  dft:float32:1080x1920:real   dft:complex64:1080x1920:real:inverse    (the input's type, the signal's size)
  dct:float32:1024:batch=4096   conv:float32:2160x3840:taps=63:mode=same
  gemm:float16:4096x1024x1024:activation=gelu    (or relu; of the product plus a bias)
  step-split:complex64:512x512:batch=128    (also step-phase and step-mri)
  step-tomography:float32:2048:batch=24000   step-spectrogram:float32:20000000:window=1024:hop=256
  elementwise-copy:float32:4096x4096:view=transposed    (also elementwise-apply and elementwise-fftshift;
    a view is plain, strided, cropped, transposed, or a row or a column that is broadcast)
gemm and dft take :host (numpy in and out) and :overhead (the host's time alone).

A call is any public function as users write it, in any type, against the same lines in the array libraries:
  call-gemm:int8:500x400x300:batch=2:addend=float32   call-einsum:float32:9x8x7:of=ij,jk:to=ki
  call-tensordot:float32:9x8x7:of=ij,jk   call-copy:uint8:900x700   call-apply:float16:900x700
  call-transform:float32:8x8:batch=99:function=dctn:type=4   call-fourier_filter:float32:900x700
  call-convolve:float32:900x700:function=oaconvolve:taps=9   call-stft:float32:900x256:overlap=4
  call-istft:complex64:900x256:other=float32    (frames x hop)
Each takes :host and a :view= of its first operand. :other= and :other_view= are for the rest.

The exit status is 1 if clmath gave a wrong answer, crashed or failed.
"""

import argparse
import contextlib
import importlib.util
import json
import math
import sys
import time
from pathlib import Path

from perf import report
from perf.cases import parse
from perf.implementations import ALL_NAMES, GROUPS
from perf.ranking import RANKED_SUITES, rankings
from perf.runner import Runner
from perf.suites import suites
from perf.workers import Failure

_START = time.monotonic()
_FORMAT = 1
_LEAST_TIMEOUT = 20  # seconds, that a short limit leaves to one case
_QUICK_IMPLEMENTATIONS = "clmath,peers"


def _implementations(text: str) -> list[str]:
    known = {name.lower(): [name] for name in ALL_NAMES} | GROUPS
    names = []
    for word in text.lower().split(","):
        if word not in known and not word.startswith("clmath:"):
            raise argparse.ArgumentTypeError(f"{word!r} is none of {', '.join(known)}")
        names += known.get(word, [word])
    return list(dict.fromkeys(names))


def _saved_run(path: str) -> report.Run:
    try:
        run = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error}") from None
    if not isinstance(run, dict) or run.get("format") != _FORMAT:
        raise argparse.ArgumentTypeError(f"{path} is no run saved by this version's --json")
    return run


def _new_file(text: str) -> Path:
    if not Path(text).parent.is_dir() or Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is no file name in an existing folder")
    return Path(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m perf", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add(
        "what",
        nargs="*",
        metavar="SUITE|CASE",
        help=f"{', '.join(suites(0, True))}; a first word alone means both (default: gpu or cpu)",
    )
    add("--quick", action="store_true", help=f"the suite quick, with {_QUICK_IMPLEMENTATIONS}")
    add("--match", action="append", metavar="TEXT", help="only cases that hold TEXT; repeat for more cases")
    add(
        "--with",
        dest="names",
        type=_implementations,
        metavar="A,B",
        help=f"of {', '.join([*ALL_NAMES, *GROUPS])} or any clmath:BACKEND. Ratios are to the first",
    )
    add("--without", type=_implementations, default=[], metavar="A,B", help="implementations to leave out")
    add("--seed", type=int, default=0, help="of the random shapes")
    add(
        "-j",
        "--jobs",
        type=int,
        default=1,
        help="first calls made at once: quicker, but they disturb each other",
    )
    caches = parser.add_mutually_exclusive_group()
    caches.add_argument(
        "--warm",
        action="store_true",
        help="first compile all cases and get numpy's answers, JOBS at a time",
    )
    caches.add_argument(
        "--cold", action="store_true", help="start each implementation with empty kernel caches"
    )
    add("--timeout", type=float, default=180, metavar="SECONDS", help="for one implementation on one case")
    add(
        "--limit",
        type=float,
        default=math.inf,
        metavar="SECONDS",
        help="start no case after this time. --warm gets half of it",
    )
    add("--brief", action="store_true", help="time batches of 4 ms, and not of 20")
    add("--json", type=_new_file, metavar="FILE", help="save the run, after every case")
    add(
        "--resume",
        type=_saved_run,
        metavar="FILE",
        help="keep the cases of this saved run, and time the others",
    )
    add(
        "--chart", type=_new_file, metavar="FILE", help="draw the run as .png, .svg or .pdf; needs matplotlib"
    )
    add("--list", action="store_true", help="list the cases, and time nothing")
    add("--show", type=_saved_run, metavar="FILE", help="print or draw a saved run")
    add(
        "--compare",
        type=_saved_run,
        nargs="+",
        metavar="OLD NEW",
        help="compare two saved runs, or the least times of several such pairs",
    )
    return parser


def _chosen(options: argparse.Namespace, gpu: bool) -> dict[str, list[str]]:
    known = suites(options.seed, gpu)
    chosen: dict[str, list[str]] = {}
    for word in options.what or ["quick" if options.quick else "gpu" if gpu else "cpu"]:
        if named := {name: cases for name, cases in known.items() if word in (name, name.partition("-")[0])}:
            chosen |= named
        elif ":" in word:
            parse(word)
            chosen.setdefault("given", []).append(word)
        else:
            raise ValueError(f"{word!r} is no case, and none of the suites {', '.join(known)}")
    return {
        suite: [case for case in cases if any(text in case for text in options.match or [""])]
        for suite, cases in chosen.items()
    }


def _measure(
    options: argparse.Namespace, runner: Runner, run: report.Run, todo: list[tuple[str, str]]
) -> None:
    todo = [(suite, case) for suite, case in todo if case not in run["suites"].get(suite, ())]
    if options.warm:
        print("Compiling", file=sys.stderr)
    warm_until = _START + options.limit / 2 if options.warm else None
    runner.start([case for _, case in todo], run["contestants"], warm_until)
    if "bytes_per_second" not in run and any(suite in RANKED_SUITES for suite, _ in todo):
        run["bytes_per_second"] = runner.bytes_per_second()
    for done, (suite, case) in enumerate(todo, 1):
        if time.monotonic() > _START + options.limit:
            print(f"The time is up, with {len(todo) - done + 1} cases left", file=sys.stderr)
            break
        start = time.perf_counter()
        print(f"[{done}/{len(todo)}] {case}", end=" ", file=sys.stderr, flush=True)
        run["suites"].setdefault(suite, {})[case] = runner.measure(case, run["contestants"])
        print(f"{time.perf_counter() - start:.1f} s", file=sys.stderr)
        if options.json:
            _save(run, options.json)


def _save(run: report.Run, path: Path) -> None:
    """A run that is killed meanwhile leaves the earlier file whole."""
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_text(json.dumps(run, indent=1) + "\n", encoding="utf-8")
    unfinished.replace(path)


def _run(options: argparse.Namespace, runner: Runner) -> report.Run | None:
    machine = runner.machine
    todo = [(suite, case) for suite, cases in _chosen(options, machine["gpu"]).items() for case in cases]
    if not todo:
        raise ValueError("no case matches")
    if options.list:
        print("\n".join(case for _, case in todo))
        return None
    names = options.names or (_implementations(_QUICK_IMPLEMENTATIONS) if options.quick else ALL_NAMES)
    run = {
        "format": _FORMAT,
        "machine": machine,
        "options": {"seed": options.seed, "jobs": options.jobs, "cold": options.cold, "warm": options.warm},
        "contestants": [name for name in names if name not in options.without],
        "versions": runner.versions,
        "absent": runner.absent,
        "suites": {},
    }
    if earlier := options.resume:
        if (earlier["machine"], earlier["contestants"]) != (machine, run["contestants"]):
            raise ValueError("the run to resume has another machine or other implementations")
        runner.versions |= earlier["versions"]
        run = earlier | run | {"suites": earlier["suites"]}
    with contextlib.suppress(KeyboardInterrupt):  # what was measured is still shown
        _measure(options, runner, run, todo)
    return run


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.chart and options.chart.suffix not in (".png", ".svg", ".pdf"):
        parser.error("--chart writes .png, .svg or .pdf")
    if options.chart and not importlib.util.find_spec("matplotlib"):
        parser.error("--chart needs matplotlib")
    if options.jobs < 1 or options.limit <= 0:
        parser.error("--jobs and --limit must be positive")
    if options.compare:
        if len(options.compare) % 2:
            parser.error("--compare takes pairs of runs, the old one first")
        print(report.comparison(report.best_of(options.compare[::2]), report.best_of(options.compare[1::2])))
        return 0
    timeout = min(options.timeout, max(options.limit, _LEAST_TIMEOUT))
    with contextlib.closing(Runner(options.jobs, timeout, options.cold, options.brief)) as runner:
        try:
            run = options.show or _run(options, runner)
        except ValueError as error:
            parser.error(str(error))
        except Failure as failure:
            parser.exit(1, f"The default device cannot be used ({failure.status}): {failure}\n")
    if run is None:
        return 0
    print(report.tables(run, rankings(run)))
    if options.chart and report.sections(run):
        from perf import chart

        chart.draw(run, options.chart)
    return any(
        name.startswith("clmath") and result["status"] not in ("ok", "refused")
        for rows in run["suites"].values()
        for results in rows.values()
        for name, result in results.items()
    )


if __name__ == "__main__":
    sys.exit(main())
