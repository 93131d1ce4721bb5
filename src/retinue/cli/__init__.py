"""The command line: a thin layer over the Python interface.

To add a command, write a function with `flags.command` in the file of its group, and list it here.
Nothing heavy is imported until a command runs, so that ``retinue --help`` is instant.
"""

from __future__ import annotations

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence

from retinue.cli.check_commands import evaluate, report, verify
from retinue.cli.demo import demo
from retinue.cli.fit_commands import compare, fit, inspect
from retinue.cli.flags import parse
from retinue.cli.predict_commands import explain, factors, infer, recommend, score, similar
from retinue.cli.printing import checked_output, tell
from retinue.cli.shipping_commands import split, update
from retinue.cli.topic_commands import clusters, export, memberships, network, paths, topics
from retinue.errors import InputError

COMMANDS = (
    *(demo, inspect, split, fit, update),
    *(topics, memberships, clusters, paths, network, export),
    *(recommend, score, explain, similar, factors, infer),
    *(evaluate, report, compare, verify),
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    if arguments is None:
        # The process is ours. Searching the imported libraries for reference cycles, as they load
        # and again at exit, would take a fifth of a small command's time.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    sys.stderr = sys.stderr or io.StringIO()  # if it was closed, `print` would use standard output
    try:
        with checked_output(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell(f"Warning: {message}")
            options = parse(COMMANDS, arguments)
            return options.run(options) or 0
    except InputError as error:
        tell(f"retinue: {error}")
        return 2
    except MemoryError:
        tell("retinue: Ran out of memory. Allow it more, or use less data or fewer topics.")
        return 2
    except KeyboardInterrupt as interrupt:
        tell(f"retinue: {str(interrupt) or 'Stopped.'}")
        return 130
    except BrokenPipeError:  # as when piped into `head`
        return 141
