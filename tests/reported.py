"""Small data for the tests of the report."""

import base64
import gzip
import json

import numpy as np
import pandas as pd

import retinue

AWKWARD = [
    "</script><script>document.title='run'</script>",
    '"><img src=x onerror=alert(1)>',
    r"$\oops$",
    "東京事変",
    "a\x1bb",
    "a&topic=1 +#%",
]


def awkward_parts(planted):
    """Split a graph whose most followed writers have awkward ids, and whose readers are fans."""
    edges = planted.graph.to_frame().astype(str)
    edges["reader"] = "fan" + edges["reader"]
    famous = edges["writer"].value_counts().index
    edges["writer"] = edges["writer"].replace(dict(zip(famous, AWKWARD, strict=False)))
    return retinue.read_edges(edges).split(0.1)


def fitted(graph, model=None, **settings):
    usual = {"num_topics": 5, "num_chains": 2, "num_sweeps": 30}
    return retinue.fit(graph, model, **usual | settings)


def script_data(soup):
    """Return what a page's script reads."""
    return json.loads(gzip.decompress(base64.b64decode(soup.select_one("#data").string)))


def linked_texts():
    """Return 100 texts on five subjects, and links among the first 90."""
    rng, words = np.random.default_rng(0), np.array([f"word{i}" for i in range(50)]).reshape(5, 10)
    texts = [
        (f"d{i}", " ".join([*rng.choice(words[i % 5], 12), rng.choice(words.ravel())]))
        for i in range(100)
    ]
    links = [(f"d{i}", f"d{i % 5}") for i in range(5, 90)]
    links += [(f"d{i}", "d0") for i in range(6, 90, 7)]
    return pd.DataFrame(texts, columns=["id", "text"]), links
