"""Time `retinue report`, with held-out scores, and a search of its page in Chromium.

    python benchmarks/report.py EDGES [--names FILE] [--model NAME] [--topics 100] [--sweeps 20]

In place of a file, EDGES may be a number of edges to plant. The fit is plain, and is not timed. The
report's time is that of the whole command in a fresh process. The page's times are the processor's.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from selenium import webdriver

import retinue


def edges(source):
    if not source.isdigit():
        return retinue.read_edges(source)
    size = int(source)
    shape = {"num_readers": size // 30, "num_writers": size // 10, "num_topics": 100}
    return retinue.planted_graph(num_edges=size, num_celebrities=200, **shape).graph


def browse(page, queries):
    """Return the seconds that the page takes to open, and to answer its slowest search."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-background-networking", "disable-component-update"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as chrome:

        def clock():
            metrics = chrome.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        chrome.execute_cdp_cmd("Performance.enable", {})
        chrome.implicitly_wait(60)
        chrome.get(page.as_uri())
        chrome.find_element("css selector", ".ready")
        opening, searches = clock(), []
        for query in queries:
            start = clock()
            chrome.execute_script("location.hash = arguments[0]; document.body.offsetTop", query)
            searches.append(clock() - start)
    return opening, max(searches)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges")
    parser.add_argument("--names")
    parser.add_argument("--model")
    for name, default in (("topics", 100), ("chains", 4), ("sweeps", 20)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    train, test = edges(options.edges).split(0.1)
    sizes = {f"num_{name}": vars(options)[name] for name in ("topics", "chains", "sweeps")}
    with tempfile.TemporaryDirectory() as folder:
        fit, held_out, page = (Path(folder, name) for name in ("a.fit", "a.csv", "a.html"))
        retinue.fit(train, options.model, plain=True, **sizes).save(fit)
        test.to_frame().to_csv(held_out, index=False)
        command = ["-m", "retinue", "report", fit, "--test", held_out, "-o", page]
        command += ["--names", options.names] if options.names else []
        start, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        seconds, used = time.perf_counter() - start, sum(os.times()[2:4]) - before
        print(f"{train}: {page.stat().st_size / 1e6:.1f} MB")
        print(f"{seconds:.1f} s to write, and {used:.1f} s of processor time")
        opening, search = browse(page, ["q=1", "q=a", "q=12+34", "q=nobody"])
        print(f"{opening:.2f} s to open, and {1000 * search:.0f} ms for the slowest search")


if __name__ == "__main__":
    main()
