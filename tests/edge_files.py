"""What the tests of reading share."""

import io

from retinue.errors import InputError
from retinue.io.edges import read_edges

NAMES = [("ann", "bob"), ("bob", "zoë"), ("zoë", "ann")]
NUMBERS = [("1", "2"), ("2", "3"), ("3", "1")]
EDGES = [("u", "x"), ("u", "y"), ("v", "x")]
PLAIN = "reader,writer\nann,bob\nbob,zoë\nzoë,ann\n"


def pairs(graph):
    return sorted(zip(graph.readers[graph.reader], graph.writers[graph.writer], strict=True))


def stream(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, **options):
    """Read some text, and require the same graph or message from reading it in little memory."""

    def outcome(**more):
        try:
            graph = read_edges(stream(content), **options, **more)
        except InputError as error:
            return error, str(error)
        return graph, (graph, graph.reading)

    result, expected = outcome()
    assert outcome(low_memory=True)[1] == expected
    if isinstance(result, InputError):
        raise result
    return result
