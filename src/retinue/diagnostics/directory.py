"""The writers, words, documents or readers that a report can look up, as its script reads them."""

from __future__ import annotations

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.data.ids import Ids
from retinue.diagnostics.display_names import Names
from retinue.posterior.interface import GRAPH, Posterior
from retinue.posterior.sampled import Sampled
from retinue.predict.profiles import Profiles
from retinue.predict.similarity import nearest

LEAST_SHARE = 0.005  # a smaller share of a topic is left out
NUM_SIMILAR = 8
# Letters that Unicode does not take apart into a plain letter and an accent.
PLAIN_LETTERS = dict(zip("øłđðħıς", "olddhiσ", strict=True))  # noqa: RUF001
PLAIN_LETTERS |= {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th", "\u2019": "'"}

_MOST_WORK = 2e9  # multiplications spent on the lists of `Fit.similar`: some seconds
_MOST_LABELS = 80_000_000  # in all draws. With more, those lists would take too much memory
_BITS_EACH, _MOST_BITS = 14, 28_000_000  # of the filter that knows who was left out
_CELLS = 2**22  # entries of theta that are dense at a time


@dataclass(frozen=True, eq=False)
class Directory:
    """One side of the data, in order of prominence.

    Attributes
    ----------
    noun, counted_noun
        What is listed, such as ``writer``, and what ``counts`` counts, such as ``follower``.
    profiles
        The topics of columns. Rows have None, since theirs are theta.
    """

    posterior: Posterior
    noun: str
    ids: Ids
    names: Names
    counted_noun: str
    counts: Vector
    profiles: Profiles | None = None

    @classmethod
    def of_columns(cls, posterior: Posterior, names: Names) -> Directory:
        """List the writers or the words."""
        terms, _, columns, frequencies, _ = posterior.axes
        noun = "follower" if terms is GRAPH else "use"
        profiles = Profiles.of(posterior)
        return cls(posterior, terms.column, columns, names, noun, frequencies, profiles)

    @classmethod
    def of_rows(cls, posterior: Posterior, names: Names) -> Directory:
        """List the readers or the documents."""
        terms, rows, _, _, links = posterior.axes
        if links is not None and links.nnz:
            return cls(posterior, terms.row, rows, names, "incoming link", links.sum(axis=0))
        noun = "follow" if terms is GRAPH else "distinct word"
        return cls(posterior, terms.row, rows, names, noun, np.diff(posterior.observed().indptr))

    def choose(self, most: int, needed: Vector) -> Vector:
        """Return the codes of the ``most`` prominent and those ``needed``, the foremost first."""
        order = np.argsort(-self.counts, kind="stable")
        wanted = np.isin(order, needed)
        wanted[:most] = True
        return order[wanted]

    def similar(self, codes: Vector) -> tuple[Matrix, Matrix]:
        """Return the lists of `Fit.similar` for as many of the first ``codes`` as time allows."""
        posterior = self.posterior
        if isinstance(posterior, Sampled) and posterior.axes.terms is GRAPH:
            affordable = len(posterior.draws) * posterior.problem.graph.num_edges <= _MOST_LABELS
            if affordable:
                return nearest(posterior, codes, NUM_SIMILAR, f"{self.noun}s", _MOST_WORK)
        return np.zeros((0, NUM_SIMILAR), int), np.zeros((0, NUM_SIMILAR))

    def entries(self, codes: Vector, others: Matrix, similarity: Matrix) -> dict[str, Any]:
        """Return the entries of ``codes``, ready for JSON, with the first ones' `similar` lists."""
        ids, shares = [str(id_) for id_ in self.ids[codes]], self._shares(codes).tocoo()
        kept = np.flatnonzero(shares.data >= LEAST_SHARE)
        kept = kept[np.lexsort((shares.col[kept], -shares.data[kept], shares.row[kept]))]
        return {
            "countedNoun": self.counted_noun,
            "total": len(self.ids),
            "ids": ids,
            "names": ["" if n == id_ else n for id_, n in zip(ids, self.names(codes), strict=True)],
            "counts": self.counts[codes].astype(int).tolist(),
            "lengths": np.bincount(shares.row[kept], minlength=len(codes)).tolist(),
            "topics": shares.col[kept].tolist(),
            "shares": thousandths(shares.data[kept]),
            "fame": thousandths(self.profiles.fame[codes]) if self.profiles else None,
            "similar": np.where(similarity > 0, self.places(codes)[others], -1).tolist(),
            "similarity": np.round(100 * similarity).astype(int).tolist(),
            "leftOut": self._left_out(np.flatnonzero(self.places(codes) < 0)),
        }

    def places(self, codes: Vector) -> Vector:
        """Return the place of each id among ``codes``, or -1."""
        places = np.full(len(self.ids), -1)
        places[codes] = np.arange(len(codes))
        return places

    def _shares(self, codes: Vector) -> sparse.csr_array:
        if self.profiles:
            return self.profiles.shares[codes]
        draws, blocks = self.posterior.theta.draws, []
        for rows in np.array_split(codes, 1 + len(codes) * self.posterior.num_topics // _CELLS):
            theta = np.mean([draw.rows(rows) for draw in draws], axis=0)
            blocks.append(sparse.csr_array(theta * (theta >= LEAST_SHARE)))
        return sparse.vstack(blocks, "csr")

    def _left_out(self, codes: Vector) -> dict[str, Any] | None:
        """Return a Bloom filter of the ids and names that the page has no room for.

        It takes two bytes for each, and never denies one that it holds. So the page can tell an id
        that it left out from one that is not in the data.
        """
        if not len(codes):
            return None
        spelt = self.ids.to_series()[codes]
        if self.names.given is not None:
            spelt = spelt.append(pl.Series(self.names(codes))).unique()
        hashes = np.array([zlib.crc32(key.encode()) for key in fold(spelt)], np.uint32)
        size = min(_BITS_EACH * len(hashes), _MOST_BITS) | 1
        bits, rounds = np.zeros(size, bool), max(1, round(np.log(2) * size / len(hashes)))
        for _ in range(rounds):
            hashes = hashes * np.uint32(1664525) + np.uint32(1013904223)
            bits[hashes % size] = True
        packed = base64.b64encode(np.packbits(bits, bitorder="little").tobytes()).decode()
        return {"bits": packed, "size": size, "rounds": rounds}


def fold(texts: pl.Series) -> pl.Series:
    """Drop case, accents and extra spaces, just as ``fold`` in report.js does."""
    plain = texts.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    plain = plain.str.replace_many(list(PLAIN_LETTERS), list(PLAIN_LETTERS.values()))
    return plain.str.replace_all(r"\s+", " ").str.strip_chars(" ")


def thousandths(shares: Vector) -> list[int]:
    """Round shares to whole thousandths, which the page shows as percentages with one decimal."""
    return np.round(1000 * shares).astype(int).tolist()
