"""Plant mistakes in a copy of the source, one at a time, and see whether `verify` finds them.

    python benchmarks/mutations.py --known --seeds 5    # five mistakes that it once missed
    python benchmarks/mutations.py --number 40          # mistakes drawn at random

A random mistake changes one operator, constant or index in the kernel or the models. The checks
stop at the first that fails. A mistake that passes the quick ones is then tried on seeded fits, and
goes on to the slow ones only if it changes their results. Read each one that is reported as MISSED:
a sampler can give other draws and still be right.
"""

import argparse
import ast
import hashlib
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "retinue"
SECONDS_A_STEP = 40  # of CPU time, after which a mistake is taken to cause an endless loop


def both_rules(*names):
    return [f"{name}:{rule}" for name in names for rule in ("exact", "published")]


FAST = ["2path-w:exact", "polya-w:published"]  # a popularity path, and a background
PLAIN = ["lda:exact", "polya-wr:published", "hyperprior-r:exact"]
# The files to change, each with the models that use it.
USERS = {
    **{f"inference/kernel/{name}.py": FAST for name in ("sparse", "lists", "rows", "bins")},
    **{f"inference/kernel/{name}.py": FAST for name in ("readers", "sweep", "layout")},
    "inference/kernel/edge_range.py": ["2path-w:exact", "wlda-w:exact"],
    "inference/kernel/general.py": ["simple:exact", "wlda-w:exact"],
    **{f"models/core/{name}.py": PLAIN for name in ("conditional", "dirichlet", "predictive")},
    "models/core/counts.py": [*PLAIN, "wlda-w:exact"],
    "models/model.py": PLAIN,
    "models/lda.py": both_rules("lda"),
    "models/f2step.py": ["f2step:exact"],
    "models/simple.py": both_rules("simple"),
    "models/polya.py": both_rules("polya-w", "polya-wr"),
    "models/paths.py": both_rules("2path-wr", "hyperprior-r"),
    "models/two_path.py": both_rules("2path-w", "2path-r", "2path-wr"),
    "models/hyperprior.py": both_rules("hyperprior-w", "hyperprior-r", "hyperprior-wr"),
    "models/wlda.py": both_rules("wlda-w", "wlda-wr"),
}
KNOWN = [
    ("inference/kernel/lists.py", "listed + more", "more"),
    ("inference/kernel/sparse.py", "+ 1).astype(jnp.int32)", "+ 1).astype(jnp.int8).astype(int)"),
    ("models/core/predictive.py", "self.left[rows, term]", "self.left[0, term]"),
    ("models/polya.py", "total / data.num_topics", "total * data.num_topics"),
    ("models/core/dirichlet.py", "rng.gamma(sizes)", "rng.gamma(sizes + 1)"),
]
OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
OPERATORS |= {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
OPERATORS |= {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.FloorDiv: ast.Mult}
INDICES = {"old": "new", "here": "there", "rows": "columns", "readers": "topics"}
INDICES |= {second: first for first, second in INDICES.items()}


def changes(node):
    """Yield each part of a syntax tree that can be changed, with what to put in its place."""
    if isinstance(node, ast.Raise) or getattr(node, "name", "") == "__post_init__":
        return  # refusals of bad settings are not the sampler's
    match node:
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            yield node, ast.BinOp(left, OPERATORS[type(op)](), right)
        case ast.Compare(left, [op], others) if type(op) in OPERATORS:
            yield node, ast.Compare(left, [OPERATORS[type(op)]()], others)
        case ast.Constant(value) if type(value) in (int, float):
            yield node, ast.Constant(value + 1)
        case ast.Name(name, ast.Load()) if name in INDICES:
            yield node, ast.Name(INDICES[name])
        case ast.Subscript(_, ast.Name() as index, ast.Load()) if index.id.islower():
            yield index, ast.Constant(0)
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from changes(child)


def random_mistakes(number, seed):
    """Yield the file, the changed text and a description of some of all possible mistakes."""
    texts = {file: (SOURCE / file).read_text() for file in USERS}
    every = [(file, *pair) for file, text in texts.items() for pair in changes(ast.parse(text))]
    for file, old, new in random.Random(seed).sample(every, number):
        lines = texts[file].splitlines(keepends=True)
        before, after = lines[old.lineno - 1], lines[old.end_lineno - 1]
        line = f"{before[: old.col_offset]}({ast.unparse(new)}){after[old.end_col_offset :]}"
        text = "".join([*lines[: old.lineno - 1], line, *lines[old.end_lineno :]])
        yield file, text, f"{file}:{old.lineno}: {ast.unparse(old)} -> {ast.unparse(new)}"


def known_mistakes():
    for file, old, new in KNOWN:
        text = (SOURCE / file).read_text()
        assert text.count(old) == 1, (file, old)
        yield file, text.replace(old, new), f"{file}: {old} -> {new}"


def allow_one_step():
    limit = int(time.process_time()) + SECONDS_A_STEP
    resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.RLIM_INFINITY))


def first_failure(models, checks, seed):
    import retinue

    for check in checks:
        for name, rule in (model.split(":") for model in models):
            allow_one_step()
            if not retinue.verify(name, rule=rule, checks=check, seed=seed, progress=False):
                return f"{check} of {name}"
    return ""


def digest(models):
    """Fit at default settings, on a graph that is large enough for the kernel to use rows."""
    import retinue

    graph = retinue.planted_graph(num_readers=6000, num_edges=150_000, num_topics=8).graph
    whole = hashlib.sha256()
    for name, rule in (model.split(":") for model in models):
        allow_one_step()
        fit = retinue.fit(graph, name, rule=rule, num_topics=40, num_chains=1, num_sweeps=16)
        shares = fit.memberships(ids=range(20))["share"]
        for values in (fit.labels, fit.recommend(range(20))["score"].round(7), shares.round(7)):
            whole.update(repr(values.tolist()).encode())
    return whole.hexdigest()


def run(folder, call):
    """Return what a call of a function above gives in a process that imports the copy, or None."""
    code = f"import mutations; print(mutations.{call})"
    paths = os.pathsep.join([str(folder), str(Path(__file__).parent)])
    own = {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1", "RETINUE_CACHE": f"{folder}/cache"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | own, capture_output=True, text=True
    )
    return None if done.returncode else done.stdout.strip()


def outcome(folder, file, text, seed, digests):
    models, path = USERS[file], folder / "retinue" / file
    quick, slow = ["chain", "replay"], ["results", "geweke"]
    if file.startswith("models"):
        quick = ["by_hand", "conditional", "log_joint", "predictive"]
        slow = ["results", "updates", "derived", "chain", "replay", "geweke"]
    right = path.read_text()

    def mistaken(call):
        path.write_text(text)
        result = run(folder, call)
        path.write_text(right)
        return result

    found = mistaken(f"first_failure({models}, {quick}, {seed})")
    if found == "":
        if digests is not None:
            call = f"digest({models})"
            digests[call] = digests.get(call) or run(folder, call)
            assert digests[call], "The fits fail without any mistake."
            if mistaken(call) == digests[call]:
                return "no effect"
        found = mistaken(f"first_failure({models}, {slow}, {seed})")
    return (
        "verify crashes or hangs" if found is None else f"caught by {found}" if found else "MISSED"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--known", action="store_true", help="plant the five known mistakes")
    parser.add_argument("--number", type=int, default=40, help="how many to draw at random")
    parser.add_argument("--draw", type=int, default=0, help="the seed of that draw")
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the mistakes to try")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to verify with")
    options = parser.parse_args()
    mistakes = known_mistakes() if options.known else random_mistakes(options.number, options.draw)
    digests = None if options.known else {}
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(SOURCE, Path(name) / "retinue")
        for number, (file, text, description) in enumerate(list(mistakes)):
            for seed in range(options.seeds) if number in (options.only or [number]) else ():
                found = outcome(Path(name), file, text, seed, digests)
                print(f"{number:2} {found:36} {description}", flush=True)


if __name__ == "__main__":
    main()
