"""Time `read_edges` beside pandas reading and factorising the same ten million edges.

    python benchmarks/reading.py [FILE ...]

Files are tab-separated with a header. With none, three are generated. Each run is a fresh
process; the time leaves out imports, and the memory is the whole process's (Linux only).
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

REPEATS = 5


def generate(folder: Path) -> Iterator[Path]:
    import numpy as np
    import polars as pl

    from retinue.data.planted import planted_graph

    def write(name: str, reader: np.ndarray, writer: np.ndarray, prefix: str) -> Path:
        frame = pl.DataFrame({"reader": reader, "writer": writer})
        frame.select((prefix + pl.all().cast(pl.String)).name.keep()).write_csv(
            folder / name, separator="\t"
        )
        return folder / name

    reader, writer = np.random.default_rng(0).integers(10**6, size=(2, 10**7))
    yield write("random-text.tsv", reader, writer, "account_")
    graph = planted_graph(
        num_readers=14_000,
        num_writers=10_000_000,
        num_edges=10_000_000,
        num_topics=100,
        num_celebrities=2000,
        popular_share=0.1,
    ).graph
    yield write("follows-text.tsv", graph.reader, graph.writer, "user")
    yield write("follows-numbers.tsv", graph.reader, graph.writer, "")


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(library: str, path: str) -> None:
    if library == "pandas":
        import pandas as pd

        start = time.perf_counter()
        frame = pd.read_csv(path, sep="\t", dtype=str, na_filter=False)
        result = [pd.factorize(frame.pop(name)) for name in frame.columns[:2]]
        writers = len(result[1][1])
    else:
        from retinue.io.edges import read_edges

        start = time.perf_counter()
        graph = read_edges(path)
        writers = graph.num_writers
    seconds = time.perf_counter() - start
    time.sleep(3)  # allocators hand memory back after a delay
    print(json.dumps([seconds, megabytes("VmHWM"), megabytes("VmRSS"), writers]))


def main(paths: list[str]) -> None:
    print(f"{'file':24}{'library':10}{'seconds':>8}{'peak MB':>9}{'after MB':>9}{'writers':>11}")
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path, paths) if paths else generate(Path(folder)):
            runs: dict[str, list[list[float]]] = {"pandas": [], "retinue": []}
            for library in [*runs] * REPEATS:  # in turns, so that both meet the same load
                command = [sys.executable, __file__, "--measure", library, str(path)]
                runs[library].append(json.loads(subprocess.check_output(command)))
            for library, results in runs.items():
                seconds, peak, after, writers = map(median, zip(*results, strict=True))
                figures = f"{seconds:8.2f}{peak:9.0f}{after:9.0f}{writers:11,}"
                print(f"{path.name:24}{library:10}{figures}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main(sys.argv[1:])
