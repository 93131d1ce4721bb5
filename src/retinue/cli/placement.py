"""The flags that say where a fit runs: in shards, on a GPU, or on several processes."""

from argparse import ArgumentParser, Namespace
from typing import Any

from retinue.fitting.cluster import Cluster

# Each flag, the field of `Cluster` that it sets, its type, its value's name and its help.
_CLUSTER = (
    ("--coordinator", "coordinator", str, "HOST:PORT", "where process 0 listens"),
    ("--processes", "num_processes", int, "N", "how many processes run this command"),
    ("--process-id", "process_id", int, "N", "which one this is, from 0"),
    ("--timeout", "timeout", int, "SECONDS", f"wait for a process (default: {Cluster.timeout})"),
)


def add_placement_options(parser: ArgumentParser) -> None:
    """Declare the flags that `placement_options` reads."""
    add = parser.add_argument_group("beyond one core a chain").add_argument
    add("--shards", type=int, metavar="N", help="run each chain on N cores (approximate)")
    add("--device", metavar="NAME", help="cpu (the default), or gpu for lda and the polya models")
    add("--cluster", action="store_true", help="join the other processes of a Slurm or MPI job")
    for flag, name, kind, metavar, text in _CLUSTER:
        add(flag, dest=name, type=kind, metavar=metavar, help=text)


def placement_options(options: Namespace) -> dict[str, Any]:
    """Return the flags that were given, as keywords of `retinue.fit`."""

    def given(*names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(options, name)) is not None}

    keywords, cluster = given("shards", "device"), given(*(flag[1] for flag in _CLUSTER))
    return keywords | {"cluster": Cluster(**cluster)} if cluster or options.cluster else keywords


def saves(placement: dict[str, Any]) -> bool:
    """Return whether this process is the one that writes the files."""
    return "cluster" not in placement or placement["cluster"].leads
