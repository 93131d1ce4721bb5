"""Time `retinue report`, with held-out scores, on a short fit of each edge list.

    python benchmarks/report.py EDGES [EDGES ...] [--topics 100] [--chains 2] [--sweeps 20]

The time is that of the whole command in a fresh process. The fit is not timed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import retinue


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges", nargs="+", type=Path)
    for name, default in (("topics", 100), ("chains", 2), ("sweeps", 20)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    print(f"{'graph':<24}{'edges':>12}{'seconds':>9}{'MB':>6}")
    for path in options.edges:
        train, test = retinue.read_edges(path).split(0.1)
        sizes = {f"num_{name}": vars(options)[name] for name in ("topics", "chains", "sweeps")}
        with tempfile.TemporaryDirectory() as folder:
            fit, held_out, page = (Path(folder, name) for name in ("a.fit", "a.csv", "a.html"))
            retinue.fit(train, **sizes).save(fit)
            test.to_frame().to_csv(held_out, index=False)
            command = ["-m", "retinue", "report", fit, "--test", held_out, "-o", page]
            start = time.perf_counter()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            seconds, size = time.perf_counter() - start, page.stat().st_size / 1e6
        print(f"{path.name:<24}{train.num_edges:>12,}{seconds:>9.1f}{size:>6.1f}")


if __name__ == "__main__":
    main()
