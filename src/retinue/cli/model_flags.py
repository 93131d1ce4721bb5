"""The flags for the models' priors and constants."""

from retinue.cli.flags import Setting, Settings

_PRIORS = (
    ("--alpha", "alpha", float, "each topic's prior count in a reader (default: learned)"),
    ("--beta", "beta", float, "each writer's prior count in a topic (default: learned)"),
    ("--lambda1", "lambda1", float, "polya-w, -wr: the odds of popularity (default: 0.1, 0.2)"),
    ("--lambda2", "lambda2", float, "polya-r, -wr: the strength of activeness (default: 20)"),
    ("--c1", "c1", float, "2path-w, -wr: the writers' constant (default: 4.2)"),
    ("--c4", "c4", float, "2path-r, -wr: the readers' constant (default: 8.6)"),
    ("--path-share", "path_share", float, "2path: the path's share of edges, in place of those"),
    ("--weights", "weights", str, "wlda: frequency (the default), probability, pagerank or pmi"),
    ("--c2", "c2", float, "wlda-w, -r: the constant of the weights (default: 2)"),
    ("--c3", "c3", float, "wlda-wr: the constant of the weights (default: 2)"),
    ("--popular-cut", "popular_cut", int, "f2step: more followers make one popular (default: 100)"),
    ("--filter-share", "filter_share", float, "f2step: the filter's threshold (default: 0.05)"),
)
_DOCUMENTS = (
    ("--preset", "preset", str, "paper: LIMTM just as its paper has it"),
    ("--xi", "xi", float, "the belief in the links, from 0 to 0.99 (default: what they deserve)"),
    ("--homophily", "homophily", float, "the share of links within a topic (default: measured)"),
    ("--hops", "num_hops", int, "the start pools words over so many links (default: 0 to 8)"),
    ("--eta", "eta", float, "each word's prior count in a topic (default: 0.1)"),
    ("--ranking", "ranking", str, "pagerank (the default) or hits"),
    ("--direction", "direction", str, "both (the default) takes links both ways, or directed"),
    ("--damping", "damping", float, "the ranking's lambda: following a link (default: 0.85)"),
    ("--stay", "stay", float, "the ranking's alpha: keeping a topic (default: 0.85)"),
    ("--start", "start", str, "spectral (the default) or random"),
    ("--restarts", "num_restarts", int, "runs of EM, of which the best is kept (default: 4)"),
    ("--rankings", "num_rankings", int, "rounds that rank afresh (default: 1, or all if random)"),
    ("--text-rounds", "num_text_rounds", int, "of plsa, at first (default: 0, or 20 if random)"),
    ("--max-rounds", "max_rounds", int, "the most rounds of one run (default: 500)"),
    ("--tolerance", "tolerance", float, "the change in theta at which EM stops (default: 0.0003)"),
    ("--listing", "listing", str, "how words are ranked: together (default), lift or probability"),
    ("--topic-prior", "a", float, "link-prior: each topic's prior count (default: 1)"),
    ("--document-prior", "b", float, "link-prior: a document's count in a topic (default: 0.01)"),
)

PRIORS = Settings("priors and constants", [Setting(*row) for row in _PRIORS])
DOCUMENT_SETTINGS = Settings("models of documents", [Setting(*row) for row in _DOCUMENTS])
# `retinue compare` tunes what is not given, so the defaults do not apply to it.
HELD_PRIORS = Settings(
    "priors and constants to hold instead of tuning",
    [each._replace(help=each.help.partition(" (default")[0]) for each in PRIORS.settings],
)
