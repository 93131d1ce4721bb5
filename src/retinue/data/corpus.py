"""A corpus: documents as word counts, the links between them, and any labels."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, frozen
from retinue.data.graph import Graph, require_expandable, unpack_ids
from retinue.data.ids import Ids
from retinue.data.intake import Intake
from retinue.data.listed_ids import ListedIds, in_order
from retinue.data.reading import Reading
from retinue.data.spelling import id_text
from retinue.data.word_counts import count_words, merge_forms
from retinue.errors import InputError, require_count, require_number
from retinue.messages import counted

if TYPE_CHECKING:
    import pandas as pd

_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents and the links between them. Make one with `read_documents`.

    Attributes
    ----------
    ids, vocabulary
        The ids of the documents in the order given, and the words, sorted. Each word occurs; a
        document may be empty.
    counts
        A sparse matrix of documents by words.
    links
        A sparse matrix of ones, with a row for each source and a column for each target.
    labels
        Each document's class, or ``""``. They are used for scoring, and never for fitting.
    intake
        How the sources were read and what was set aside.
    references
        For documents read ``like`` earlier ones: the links in their table, as pairs of ids. These
        may lead to the earlier documents.
    """

    ids: Ids
    vocabulary: Ids
    counts: sparse.csr_array
    links: sparse.csr_array
    labels: Vector
    intake: Intake = field(default_factory=Intake)
    references: Any = None

    @property
    def num_documents(self) -> int:
        """The number of documents, including the empty ones."""
        return len(self.ids)

    @property
    def num_words(self) -> int:
        """The number of distinct words."""
        return len(self.vocabulary)

    @property
    def num_tokens(self) -> int:
        """The number of words in all the documents, counting each time that one occurs."""
        return int(self.lengths.sum())

    @property
    def num_links(self) -> int:
        """The number of distinct links between different documents."""
        return self.links.nnz

    @cached_property
    def lengths(self) -> Vector:
        """Each document's number of tokens."""
        return frozen(self.counts.sum(axis=1, dtype=np.int64))

    @cached_property
    def frequencies(self) -> Vector:
        """Each word's number of tokens."""
        return frozen(self.counts.sum(axis=0, dtype=np.int64))

    @cached_property
    def id_order(self) -> Vector:
        """The rows, sorted by their ids. Fits work in this order, so that no other matters."""
        ids = self.ids
        return ids.rows if isinstance(ids, ListedIds) else frozen(np.arange(len(ids)))

    @cached_property
    def graph_rows(self) -> Vector:
        """The row of each reader of `to_graph`: the documents with words, sorted by their ids."""
        return frozen(self.id_order[self.lengths[self.id_order] > 0])

    def sorted_by_id(self) -> Corpus:
        """Return this corpus with its rows in `id_order`."""
        if not isinstance(self.ids, ListedIds):
            return self
        rows = self.id_order
        counts, links = self.counts[rows], self.links[rows][:, rows].sorted_indices()
        return replace(
            self, ids=self.ids.by_id, counts=counts, links=links, labels=self.labels[rows]
        )

    @property
    def phrases(self) -> list[str]:
        """The entries of the vocabulary that have several words, from the commonest."""
        words = self.vocabulary[np.argsort(-self.frequencies, kind="stable")].tolist()
        return [word for word in words if " " in str(word)]

    def find_words(self, words: Sequence[str]) -> Vector:
        """Return the column of ``counts`` that each word or phrase is counted in, or else -1.

        A word is taken as it would be in a document: in any case and, with ``stem``, in any form.

        Examples
        --------
        >>> texts = ["Neural networks learn", "A neural network"]
        >>> corpus = retinue.read_documents(texts, stem="english", phrases=["neural networks"])
        >>> list(corpus.vocabulary)
        ['learn', 'neural network']
        >>> corpus.find_words(["Learning", "neural-networks", "a"]).tolist()
        [0, 1, -1]
        """
        words = [words] if isinstance(words, str) else list(map(id_text, words))
        found, rules = self.vocabulary.find(words), self.intake.rules
        if (missing := np.flatnonzero(found < 0)).size:
            counts, forms = count_words((rules.split_phrase(words[at]) for at in missing), rules)
            counts, forms = merge_forms(counts, forms, rules, self.vocabulary)
            single = counts.sum(axis=1) == 1
            found[missing[single]] = self.vocabulary.find(forms)[counts[single].indices]
        if rules.given_as != "texts" and (missing := np.flatnonzero(found < 0)).size:
            # Such a vocabulary may have capitals. The commonest spelling comes last, and so stays.
            codes = np.argsort(self.frequencies, kind="stable")
            folded = dict(zip(map(_folded, self.vocabulary[codes]), codes.tolist(), strict=True))
            found[missing] = [folded.get(_folded(words[at]), -1) for at in missing]
        return found

    def summary(self) -> dict[str, Any]:
        """Return the sizes, and what was set aside, ready for JSON."""
        degrees = self.links.sum(axis=0) + self.links.sum(axis=1)
        return {
            "documents": self.num_documents,
            "words": self.num_words,
            "tokens": self.num_tokens,
            "links": self.num_links,
            "empty_documents": int((self.lengths == 0).sum()),
            "unlinked_documents": int((degrees == 0).sum()),
            "labelled_documents": int((self.labels != "").sum()),
            "classes": len(set(self.labels.tolist()) - {""}),
            **self.intake.to_dict(),
            "phrases": len(self.phrases),
        }

    def describe(self) -> str:
        """Say in words what `summary` holds."""
        found = self.summary()
        kinds = (f"{found[f'{k}_documents']:,} {k}" for k in ("empty", "unlinked", "labelled"))
        sizes = (
            f"{counted(self.num_documents, 'document')} ({', '.join(kinds)}), "
            f"{counted(self.num_tokens, 'token')} of {counted(self.num_words, 'word')}, "
            f"{counted(self.num_links, 'link')}."
        )
        spelt: dict[str, str] = {}
        for label in sorted(set(self.labels.tolist())):
            plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
            if spelt.setdefault(plain, label) != label:
                sizes += f" Kept apart the labels {spelt[plain]!r} and {label!r}, which look alike."
                break
        return f"{self.intake}\n{sizes}".strip()

    def split(self, share: float, seed: int = 0) -> tuple[Corpus, Corpus]:
        """Hold out a random ``share`` of the documents, and return ``(train, test)``.

        Each part keeps the links within it. To score with those between the parts, pass this
        corpus as ``links``.

        Examples
        --------
        >>> train, test = retinue.read_documents(["cats", "dogs", "owls", "bees"]).split(0.25)
        >>> train.num_documents, test.num_documents
        (3, 1)
        """
        require_number("share", share, 0, 1)
        size = round(share * self.num_documents)
        if not 0 < size < self.num_documents:
            raise InputError(f"Holding out {share} of {self} leaves one part empty.")
        rng = np.random.default_rng(require_count("seed", seed, 0, 2**63 - 1))
        held = rng.permutation(self.num_documents)[np.argsort(self.id_order)] < size
        return self._part(~held, "training"), self._part(held, "test")

    def link_frame(self) -> pd.DataFrame:
        """Return the links as a DataFrame with the columns ``source`` and ``target``."""
        import pandas as pd

        source, target = self.links.nonzero()
        return pd.DataFrame({"source": self.ids[source], "target": self.ids[target]})

    def to_graph(self) -> Graph:
        """Return a graph with an edge from document to word for each token.

        Any model of graphs can be fitted to it. Its readers are the documents `graph_rows`.
        """
        require_expandable(self.num_tokens, self.counts.nnz, "The corpus's tokens")
        corpus = self.sorted_by_id()
        lengths, counts = corpus.lengths[corpus.lengths > 0], corpus.counts
        return Graph(
            np.repeat(np.arange(len(lengths), dtype=np.int32), lengths),
            np.repeat(counts.indices.astype(np.int32), counts.data),
            corpus.ids.keep(corpus.lengths > 0),
            self.vocabulary,
            Reading("a corpus", rows=self.num_tokens, keep_repeats=True),
        )

    def with_words(self, counts: sparse.csr_array, words: Any) -> Corpus:
        """Return this corpus with other ``counts``, whose columns are the distinct ``words``."""
        vocabulary, codes = Ids.encode(words)
        parts = counts.data, codes[counts.indices], counts.indptr
        counts = sparse.csr_array(parts, counts.shape).sorted_indices()
        return replace(self, vocabulary=vocabulary, counts=counts)

    def without_rare_words(self, min_documents: int) -> Corpus:
        """Return this corpus with only the words that are in ``min_documents`` or more."""
        wanted = np.bincount(self.counts.indices, minlength=self.num_words) >= min_documents
        intake = replace(self.intake, min_documents=min_documents, rare_words=int((~wanted).sum()))
        counts = self.counts if wanted.all() else self.counts[:, wanted]
        counts.sort_indices()
        return replace(self, vocabulary=self.vocabulary.keep(wanted), counts=counts, intake=intake)

    def to_arrays(self) -> dict[str, Vector]:
        """Return the corpus as plain arrays, which `from_arrays` turns back."""
        arrays = {
            "ids": np.frombuffer(self.ids.packed, np.uint8),
            "vocabulary": np.frombuffer(self.vocabulary.packed, np.uint8),
            "integer_ids": np.array([self.ids.integers, self.vocabulary.integers]),
            "labels": np.frombuffer(json.dumps(self.labels.tolist()).encode(), np.uint8),
            **self.intake.to_arrays(),
        }
        if isinstance(self.ids, ListedIds):
            arrays |= {
                "ids": np.frombuffer(self.ids.by_id.packed, np.uint8),
                "order": self.id_order,
            }
        for name, matrix in (("counts", self.counts), ("links", self.links)):
            arrays |= {f"{name}_{part}": getattr(matrix, part) for part in _PARTS}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Vector]) -> Corpus:
        """Rebuild a corpus, raising `ValueError` unless the arrays agree."""
        ids, vocabulary = (
            unpack_ids(arrays[name], bool(integers))
            for name, integers in zip(("ids", "vocabulary"), arrays["integer_ids"], strict=True)
        )
        if "order" in arrays:
            if not np.array_equal(np.sort(arrays["order"]), np.arange(len(ids))):
                raise ValueError("its order does not fit its documents")
            ids = in_order(ids, np.argsort(arrays["order"]))

        def matrix(name: str, width: int) -> sparse.csr_array:
            parts = tuple(arrays[f"{name}_{part}"] for part in _PARTS)
            result = sparse.csr_array(parts, shape=(len(ids), width), copy=True)
            result.check_format()
            if (result.data <= 0).any():
                raise ValueError(f"its {name} are not positive")
            return result

        labels = np.array(json.loads(arrays["labels"].tobytes()), object).reshape(len(ids))
        counts, links = matrix("counts", len(vocabulary)), matrix("links", len(ids))
        return cls(ids, vocabulary, counts, links, labels, Intake.from_arrays(arrays))

    def __eq__(self, other: object) -> bool:
        """Return whether two corpora hold the same documents and links, in whatever order."""
        if not isinstance(other, Corpus):
            return False
        ours, theirs = self.sorted_by_id(), other.sorted_by_id()
        return (
            (ours.ids, ours.vocabulary) == (theirs.ids, theirs.vocabulary)
            and not (ours.counts != theirs.counts).nnz
            and not (ours.links != theirs.links).nnz
            and np.array_equal(ours.labels, theirs.labels)
        )

    def __hash__(self) -> int:
        return hash((self.num_documents, self.vocabulary))

    def __repr__(self) -> str:
        return (
            f"Corpus({counted(self.num_documents, 'document')}, {counted(self.num_words, 'word')}, "
            f"{counted(self.num_tokens, 'token')}, {counted(self.num_links, 'link')}"
            f"{', labelled' * bool((self.labels != '').any())})"
        )

    def _part(self, wanted: Vector, name: str) -> Corpus:
        kept = ("columns", "width", "rules", "references", "table", "links")
        intake = Intake(
            (f"The {name} part of {self}.",), **{key: getattr(self.intake, key) for key in kept}
        )
        counts, links = self.counts[wanted], self.links[wanted][:, wanted]
        part = Corpus(
            self.ids.keep(wanted), self.vocabulary, counts, links, self.labels[wanted], intake
        )
        return part.without_rare_words(1)


def _folded(word: object) -> str:
    return str(word).casefold().replace("_", " ")  # gensim joins a phrase with underscores


def link_matrix(source: Vector, target: Vector, size: int) -> sparse.csr_array:
    """Return a matrix of ones for the links between different documents, skipping codes of -1."""
    wanted = (source >= 0) & (target >= 0) & (source != target)
    ends = source[wanted], target[wanted]
    return sparse.csr_array((np.ones(wanted.sum(), bool), ends), (size, size)).astype(np.int8)
