"""Time every public function beside a peer or a floor, and print a Markdown table.

The method is in docs/performance.md. Needs the `peers` dependency group.
"""

import argparse
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

from everything_calls import CALLS, Inputs, function

SIZES = (200, 2000, 20_000)
HEADER = (
    "| Function | First call | 200 rows | 2,000 | 20,000 | Peak MB | Peer or floor, in brackets |\n"
    "|---|--:|--:|--:|--:|--:|---|"
)


def bound(name, arguments):
    *positional, options = arguments if isinstance(arguments[-1], dict) else [*arguments, {}]
    return lambda: function(name)(*positional, **options)


def once(call):
    started = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - started
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
    return seconds, result


def repeated(call):
    """The median of up to five calls, which stop once they have taken a second; and a result."""
    seconds, result = once(call)
    times = [seconds]
    while len(times) < 5 and sum(times) < 1:
        times.append(once(call)[0])
    return statistics.median(times), result


def first_call(name, arguments, folder):
    (path := folder / "arguments").write_bytes(pickle.dumps((name, arguments)))
    return float(subprocess.check_output([sys.executable, __file__, "--first", path]))


def shown(seconds):
    return f"{1e3 * seconds:,.0f}" if seconds > 0.01 else f"{1e3 * seconds:.2g}"


def row(name, inputs, alone):
    import everything_rivals

    make_arguments, rival = CALLS[name][0], getattr(everything_rivals, CALLS[name][1])
    entries = [shown(first_call(name, make_arguments(inputs[0]), inputs[0].folder))]
    for x in inputs:
        call = bound(name, arguments := make_arguments(x))
        if x is inputs[0]:
            once(call)
        seconds, result = repeated(call)
        entries.append(shown(seconds))
        if not alone:
            other = rival(x, arguments, result)
            if x is inputs[0]:
                once(other)
            entries[-1] += f" ({shown(repeated(other)[0])})"
    tracemalloc.start()
    once(call)
    entries.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
    tracemalloc.stop()
    own, comma, variant = name.partition(",")
    return f"| `{own}`{comma}{variant} | {' | '.join(entries)} | {rival.__doc__} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the rows that contain any of these; or else all")
    parser.add_argument("--seed", type=int, default=47, help="give another when tuning")
    parser.add_argument("--alone", action="store_true", help="leave out the peers and floors")
    parser.add_argument("--first", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.first:
        print(once(bound(*pickle.loads(options.first.read_bytes())))[0])
        return
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Inputs(size, options.seed, Path(folder)) for size in SIZES]
        for name in CALLS:
            if any(part in name for part in options.names or [""]):
                print(row(name, inputs, options.alone), flush=True)


if __name__ == "__main__":
    main()
