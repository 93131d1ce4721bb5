"""The processor time and peak memory of reading made-up documents, with each option for text.

    python benchmarks/text.py [--documents 10000 100000] [--cases default stem ...]

Each case runs in a process of its own. The documents have about 150 words each, of which a third
are stop words, with endings, commas and planted phrases. Their ids are not in sorted order.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CASES = {
    "default": {},
    "stem": {"stem": "english"},
    "phrases": {"phrases": "auto"},
    "stem+phrases": {"stem": "english", "phrases": "auto"},
    "tokenizer": {"tokenizer": str.split},
}


def write_documents(path: Path, size: int) -> None:
    rng = np.random.default_rng(0)
    roots = ["".join(word) for word in rng.choice(list("abcdeghiklmnoprstu"), (30_000, 6))]
    words = [root + ending for root in roots for ending in ("", "s", "ed", "ing")]
    words[5::50] = [f"{first} {first[::-1]}" for first in words[5::50]]
    zipf = 1 / (10 + np.arange(len(words)))
    pieces = np.array([*words, "the", "of", "and", "isn't", "in", ","], object)
    bounds = np.cumsum([*(2 / 3 * zipf / zipf.sum()), *[1 / 18] * 6])
    with path.open("w") as file:
        file.write("id\ttext\n")
        for number in range(size):
            text = " ".join(pieces[np.searchsorted(bounds[:-1], rng.random(rng.integers(50, 250)))])
            file.write(f"doc{number}\t{text.capitalize()}.\n")


def measure(path: str, case: str) -> None:
    import retinue

    retinue.read_documents(["The libraries load before the clock starts."])
    start = time.process_time()
    corpus = retinue.read_documents(path, **CASES[case])
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{case:14}{seconds:6.1f} s{megabytes:6.0f} MB  {corpus}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure, *options.cases)
    with tempfile.TemporaryDirectory() as folder:
        for size in options.documents:
            write_documents(path := Path(folder, "documents.tsv"), size)
            for case in options.cases:
                arguments = [__file__, "--measure", path, "--cases", case]
                subprocess.run([sys.executable, *arguments], check=True)


if __name__ == "__main__":
    main()
