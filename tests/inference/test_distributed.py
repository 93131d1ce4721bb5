"""One fit on two real processes, which talk over 127.0.0.1."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import retinue
from retinue.inference.distributed import joining
from retinue.inference.distributed.joining import detect
from retinue.io.writing import write_table
from retinue.posterior.saved import read_run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="JAX's collectives need Linux")

# The command line, with early checkpoints. Process 1 comes to a stand in its fifteenth sweep.
STALLING = """
import time, retinue.fitting.sampling
from retinue.inference.gibbs import Sampler
step = Sampler.step
def stalling(self, rng, position, clock, pause):
    time.sleep(600 * (clock.sweep == 14 and self.kernel.group.index == 1))
    return step(self, rng, position, clock, pause)
Sampler.step, retinue.fitting.sampling.CHECKPOINT_SECONDS = stalling, 0
import retinue.__main__
"""
# Several fits by one pair of processes. Each saves all of them, or why one was refused.
FITS = """
import pathlib, sys, retinue
from retinue.machine import spill
spill._SMALL, spill._RUN = 1, 500
folder, cluster = pathlib.Path(sys.argv[1]), retinue.Cluster()
index = cluster.peers.index
for name, run in eval(sys.argv[2]).items():
    graph = retinue.planted_graph().graph
    try:
        retinue.fit(graph, cluster=cluster, **run).save(folder / f"{name}{index}")
    except retinue.InputError as error:
        (folder / f"{name}{index}").write_text(str(error))
    assert spill._in_memory(graph.writer) == ("shards" not in run)
    assert graph == retinue.planted_graph().graph
"""
RUN = {"num_topics": 5, "num_sweeps": 24}
RUNS = {
    "chains": {**RUN, "model": "lda", "num_chains": 3},
    "sharded": {**RUN, "model": "lda", "num_chains": 2, "shards": 4},
    "weighted": {**RUN, "model": "wlda-w", "rule": "published", "num_chains": 1, "shards": 2},
    "paths": {**RUN, "model": "hyperprior-wr", "num_chains": 1, "shards": 2},
    "uneven": {**RUN, "shards": 3},
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def start():
    """Start Python in a new process, which does not outlive these tests."""
    started = []

    def start(*arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=os.environ | environment, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def outcome(process):
    said = process.communicate(timeout=240)[1]
    return process.returncode, said


@pytest.fixture(scope="module")
def fits(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    job = {
        "SLURM_JOB_ID": "1",
        "SLURM_STEP_NODELIST": "127.0.0.1",
        "SLURM_NTASKS": "2",
        "JAX_COORDINATOR_PORT": str(free_port()),
    }
    processes = [
        start(
            *("-c", FITS, folder, RUNS | {"unequal": {**RUN, "seed": int(index)}}),
            **job | {"SLURM_PROCID": index, "SLURM_LOCALID": index},
        )
        for index in "01"
    ]
    for status, said in map(outcome, processes):
        assert status == 0, said
    return folder


@pytest.mark.parametrize("name", ["chains", "sharded", "weighted", "paths"])
def test_processes_under_slurm_make_the_file_that_one_would(name, fits, planted, tmp_path):
    retinue.fit(planted.graph, **RUNS[name]).save(tmp_path / "alone")
    for index in "01":
        assert (fits / f"{name}{index}").read_bytes() == (tmp_path / "alone").read_bytes()


def test_processes_that_cannot_work_together_all_say_why(fits):
    for index in "01":
        assert "different settings" in (fits / f"unequal{index}").read_text()
        assert "multiple of 2" in (fits / f"uneven{index}").read_text()


@pytest.fixture(scope="module")
def edges(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("edges") / "edges.csv"
    write_table(planted.graph.to_frame(), path)
    return path


def flags(port, index):
    return "--coordinator", f"127.0.0.1:{port}", "--processes", 2, "--process-id", index


def test_a_death_ends_the_job_and_it_resumes_to_the_same_file(start, command, edges, tmp_path):
    fit = ["fit", edges, "--topics", 5, "--chains", 1, "--sweeps", 24, "--shards", 2]
    output, port = tmp_path / "out.fit", free_port()
    first, second = (start("-c", STALLING, *fit, "-o", output, *flags(port, i)) for i in range(2))
    while not Path(f"{output}.checkpoint").exists():
        assert first.poll() is None, outcome(first)
        time.sleep(0.01)
    listening = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in (first, second)
        for connection in psutil.Process(process.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    second.kill()
    assert listening == {"127.0.0.1"}
    status, said = outcome(first)
    assert status == 1
    assert "lost touch" in said
    assert "Traceback" not in said
    assert read_run(f"{output}.checkpoint").sweeps_done == 10

    port = free_port()
    again = [
        start("-m", "retinue", *fit, "-o", output, "--resume", *flags(port, i)) for i in (0, 1)
    ]
    for status, said in map(outcome, again):
        assert status == 0, said
    assert command(*fit, "-o", tmp_path / "alone.fit")[0] == 0
    assert output.read_bytes() == (tmp_path / "alone.fit").read_bytes()
    assert not Path(f"{output}.checkpoint").exists()


@pytest.mark.parametrize("index", [0, 1])
def test_a_process_that_never_joins_is_not_waited_for(index, start, edges, tmp_path):
    fit = "fit", edges, "-o", tmp_path / "out.fit", "--timeout", 1
    status, said = outcome(start("-m", "retinue", *fit, *flags(free_port(), index)))
    assert status == 1
    assert "Not all 2 processes joined" in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"coordinator": "127.0.0.1"}, "a host and a port"),
        ({"num_processes": 2, "process_id": 2}, "from 0 to 1"),
        ({"timeout": 0}, "timeout"),
        ({"num_processes": 2}, "not a task of Slurm"),
    ],
)
def test_an_impossible_cluster_is_refused(given, message, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(retinue.InputError, match=message):
        retinue.fit([(0, 0)], cluster=retinue.Cluster(**given))


def under_mpirun(monkeypatch, local_size, **more):
    """Be the last of four processes of Open MPI 5, itself started inside a job of Slurm."""
    world = {"SIZE": "4", "RANK": "3", "LOCAL_SIZE": local_size, "LOCAL_RANK": "1"}
    slurm = {"JOB_ID": "1", "STEP_NODELIST": "node2", "NTASKS": "1", "PROCID": "0", "LOCALID": "0"}
    job = {f"OMPI_COMM_WORLD_{name}": value for name, value in world.items()}
    job |= {f"SLURM_{name}": value for name, value in slurm.items()}
    monkeypatch.setattr(os, "environ", job | {"PMIX_NAMESPACE": "prterun-node1-7@1"} | more)
    monkeypatch.setitem(sys.modules, "mpi4py", None)


def test_open_mpi_on_one_machine_meets_on_loopback_at_the_jobs_own_port(monkeypatch):
    under_mpirun(monkeypatch, "4")
    address, *rest = detect(None, None, None, 1)
    assert (address.partition(":")[0], *rest) == ("127.0.0.1", 4, 3, [1])
    under_mpirun(monkeypatch, "4", PMIX_NAMESPACE="prterun-node1-8@1")
    assert detect(None, None, None, 1)[0] != address


def test_open_mpi_on_several_machines_needs_only_a_coordinator(monkeypatch):
    under_mpirun(monkeypatch, "2")
    assert detect("node1:7700", None, None, 1) == ("node1:7700", 4, 3, [1])
    with pytest.raises(retinue.InputError, match="Give `coordinator`"):
        detect(None, None, None, 1)
    under_mpirun(monkeypatch, "2", OMPI_MCA_orte_hnp_uri="8192.0;tcp://127.0.0.2:349")  # before 5
    assert detect(None, None, None, 1)[0].startswith("127.0.0.2:")


@pytest.fixture
def debian_host(monkeypatch):
    """A machine whose own name, node1, is a loopback address, and a JAX that never joins."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.1.1", *a, **k))
    monkeypatch.setattr("jax._src.xla_bridge.backends_are_initialized", lambda: False)
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **__: time.sleep(2))
    monkeypatch.setattr(joining, "leave_at_exit", lambda: None)
    return f"node1:{free_port()}"


def test_a_coordinator_that_other_machines_cannot_reach_is_refused(debian_host, monkeypatch):
    monkeypatch.setattr(os, "environ", {"SLURM_STEP_NUM_NODES": "2"})
    with pytest.raises(retinue.InputError, match=r"^On this machine the name node1 .* loopback"):
        joining.join(debian_host, 2, 0, 1)


def test_with_no_launcher_the_wait_ends_by_naming_the_loopback_address(debian_host, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(retinue.InputError, match=r"^Not all 2 .* node1 .* loopback"):
        joining.join(debian_host, 2, 0, 1)


def test_a_private_name_that_jax_has_dropped_is_a_warning(monkeypatch):
    monkeypatch.delattr("jaxlib._jax.make_gloo_tcp_collectives")
    with pytest.warns(UserWarning, match="address of this machine's name"):
        joining._exchange_data_on("127.0.0.1")
