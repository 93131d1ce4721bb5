"""Draw the plate diagrams in docs/plates. Each follows the `declare` method of its model.

pip install daft-pgm
python scripts/draw_plates.py
"""

from pathlib import Path

import daft
import matplotlib as mpl

FOLDER = Path(__file__).parent.parent / "docs" / "plates"
RANDOM, OBSERVED = {}, {"observed": True}
CONSTANT = {"fixed": True, "offset": (0, 2)}
COMPUTED = {"alternate": True, "plot_params": {"fc": "none"}}

# A node is (symbol, x, y, style, its parents...), and a plate is (label, x, y, width, height).
LDA = {
    "alpha": (r"\alpha", 0.3, 1.2, RANDOM),
    "theta": (r"\theta_r", 1.4, 1.2, RANDOM, "alpha"),
    "z": ("z", 2.5, 1.2, RANDOM, "theta"),
    "w": ("w", 3.5, 1.2, OBSERVED, "z", "phi"),
    "phi": (r"\phi_k", 4.8, 1.2, RANDOM, "beta"),
    "beta": (r"\beta", 5.9, 1.2, RANDOM),
}
EDGES = ("the reader's edges", 2.0, 0.65, 2.0, 1.0)
READERS, TOPICS = ("readers", 0.9, 0.3, 3.25, 1.5), ("topics", 4.35, 0.65, 0.9, 1.0)
TALL_READERS = ("readers", 0.9, 0.3, 3.25, 2.4)

TWO_PATH = LDA | {
    "epsilon": (r"\epsilon", 0.3, 2.2, CONSTANT),
    "share": (r"\tau_r", 1.4, 2.2, RANDOM, "epsilon"),
    "z": ("z", 2.5, 1.2, RANDOM, "theta", "share"),
    "w": ("w", 3.5, 1.2, OBSERVED, "z", "phi", "pi0"),
    "pi0": (r"\pi_0", 4.8, 2.2, RANDOM, "g"),
    "g": ("g", 5.9, 2.2, CONSTANT),
}
LIMTM = {
    "pi": (r"\pi", 1.2, 1.7, RANDOM),
    "z": ("z", 2.3, 1.7, RANDOM, "pi"),
    "d": ("i", 3.3, 2.2, OBSERVED, "z", "m"),
    "w": ("w", 3.3, 1.2, OBSERVED, "z", "beta"),
    "beta": (r"\beta_z", 4.5, 1.2, RANDOM, "eta"),
    "eta": (r"\eta", 6.5, 1.2, CONSTANT),
    "m": ("m_z", 4.5, 2.2, COMPUTED, "phi", "gamma", "xi"),
    "phi": (r"\phi_z", 5.6, 1.8, RANDOM),
    "gamma": (r"\gamma_z", 5.6, 2.4, CONSTANT),
    "xi": (r"\xi", 4.5, 3.15, CONSTANT),
}
TOKENS = [("tokens", 1.8, 0.6, 2.0, 2.25), ("topics", 4.0, 0.6, 2.1, 2.25)]

DIAGRAMS = {
    "lda": (LDA, [READERS, EDGES, TOPICS]),
    "simple": (
        LDA
        | {
            "phi": (r"\psi_k", 4.8, 1.2, COMPUTED, "g", "pi"),
            "g": ("g_k", 5.8, 1.2, RANDOM, "beta"),
            "beta": (r"\beta", 6.9, 1.2, RANDOM),
            "pi": (r"\pi", 4.8, 2.0, CONSTANT),
        },
        [READERS, EDGES, ("topics", 4.35, 0.65, 1.95, 1.0)],
    ),
    "polya": (
        LDA
        | {
            "alpha": (r"\alpha", 0.3, 1.2, CONSTANT),
            "activeness": ("A_r", 1.4, 2.1, CONSTANT),
            "theta": (r"\theta_r", 1.4, 1.2, RANDOM, "alpha", "activeness"),
            "beta": (r"L\tilde\pi", 5.9, 1.2, CONSTANT),
        },
        [TALL_READERS, EDGES, TOPICS],
    ),
    "2path": (TWO_PATH, [TALL_READERS, EDGES, TOPICS]),
    "hyperprior": (TWO_PATH | {"epsilon": ("e", 0.3, 2.2, RANDOM)}, [TALL_READERS, EDGES, TOPICS]),
    "wlda": (
        LDA | {"alpha": (r"\alpha", 0.3, 1.2, CONSTANT), "beta": (r"\beta", 5.9, 1.2, CONSTANT)},
        [READERS, (r"edges, each counted $\rho$ times", *EDGES[1:]), TOPICS],
    ),
    "limtm": (LIMTM, TOKENS),
    "link-prior": (
        {name: node for name, node in LIMTM.items() if name not in ("phi", "xi")}
        | {
            "a": ("a", 0.3, 1.7, CONSTANT),
            "pi": (r"\pi", 1.2, 1.7, RANDOM, "a"),
            "m": ("m_z", 4.5, 2.2, RANDOM, "gamma"),
            "gamma": (r"b + \kappa_z \gamma_z", 5.5, 2.2, CONSTANT),
        },
        TOKENS,
    ),
}


def draw(nodes, plates):
    diagram = daft.PGM(grid_unit=2.6, node_unit=1.35)
    for name, (symbol, x, y, style, *_) in nodes.items():
        diagram.add_node(name, f"${symbol}$", x, y, fontsize=13, **style)
    for name, (_, _, _, _, *parents) in nodes.items():
        for parent in parents:
            diagram.add_edge(parent, name)
    for label, *box in plates:
        diagram.add_plate(box, label=label, fontsize=9.5)
    return diagram.render().figure


if __name__ == "__main__":
    mpl.rcParams["svg.hashsalt"] = "plates"  # the same bytes on every run
    for name, (nodes, plates) in DIAGRAMS.items():
        figure = draw(nodes, plates)
        figure.savefig(FOLDER / f"{name}.svg", bbox_inches="tight", metadata={"Date": None})
