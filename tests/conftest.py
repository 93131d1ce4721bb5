import gc
import os

import pytest
from hypothesis import settings

import retinue
from retinue.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Most of the tests' time goes to tracing and compiling programs that then run for a moment. These
# make that quicker. The demo and the checks at the end of .ci/run use the usual settings.
gc.set_threshold(50_000)
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tmp_path_factory):
    """Keep compiled kernels and the record of outputs out of the user's home."""
    run = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run = run.parent  # so that the workers compile each kernel once between them
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("RETINUE_CACHE", str(run / "kernels"))
        yield


@pytest.fixture(scope="session")
def planted():
    return retinue.planted_graph()


@pytest.fixture
def command(capsys):
    """Run the command line in this process, and return its status, output and error output."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
