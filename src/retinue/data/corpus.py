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
from retinue.data.reading import Reading
from retinue.errors import InputError, require_count, require_number
from retinue.messages import counted

if TYPE_CHECKING:
    import pandas as pd

WORD = r"\b[^\W\d_]\w+"  # two characters or more, starting with a letter
_LAYOUTS = ("table", "links")
_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Intake:
    """How documents and links were read, and what was set aside.

    Attributes
    ----------
    sources
        A sentence on how each source was read.
    columns, width
        The columns of a table that held the ids, if any, and the text, and how many it had.
        A matrix has only a width.
    stop_words, token_pattern, min_documents
        How text became words. New documents are split the same way.
    rare_words
        Words dropped for being in too few documents.
    repeated_documents, other_files
        Rows that repeat an earlier one, and a folder's files that are not text.
    self_links, unknown_links, unknown_example
        Links set aside: from a document to itself, and with an end that is no document.
    table, links
        How the table and the links were laid out, so that new ones are read in the same way.
    """

    sources: Sequence[str] = ()
    columns: Sequence[str] = ()
    width: int | None = None
    stop_words: str | Sequence[str] | None = "english"
    token_pattern: str = WORD
    min_documents: int = 1
    rare_words: int = 0
    repeated_documents: int = 0
    other_files: int = 0
    self_links: int = 0
    unknown_links: int = 0
    unknown_example: str | None = None
    table: Reading | None = None
    links: Reading | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the two layouts, ready for JSON."""
        return {name: value for name, value in vars(self).items() if name not in _LAYOUTS}

    def __str__(self) -> str:
        aside = [
            (self.repeated_documents, "repeated row", ""),
            (self.other_files, "file", " not named as text"),
            (self.rare_words, "word", f" in fewer than {counted(self.min_documents, 'document')}"),
            (self.self_links, "self-link", ""),
            (self.unknown_links, "link", f" with an unknown id, such as {self.unknown_example!r}"),
        ]
        phrases = [counted(number, noun) + rest for number, noun, rest in aside if number]
        return "\n".join([*self.sources, *[f"Set aside {'; '.join(phrases)}."] * bool(phrases)])


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents and the links between them. Make one with `read_documents`.

    Attributes
    ----------
    ids, vocabulary
        The ids of the documents, and the words. Each word occurs; a document may be empty.
    counts
        A sparse matrix of documents by words.
    links
        A sparse matrix of ones, with a row for each source and a column for each target.
    labels
        Each document's class, or ``""``. They are used for scoring, and never for fitting.
    intake
        How the sources were read and what was set aside.
    """

    ids: Ids
    vocabulary: Ids
    counts: sparse.csr_array
    links: sparse.csr_array
    labels: Vector
    intake: Intake = field(default_factory=Intake)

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
        return frozen(np.arange(self.num_documents))

    @cached_property
    def graph_rows(self) -> Vector:
        """The row of each reader of `to_graph`: the documents with words, sorted by their ids."""
        return frozen(self.id_order[self.lengths[self.id_order] > 0])

    def sorted_by_id(self) -> Corpus:
        """Return this corpus with its rows in `id_order`."""
        return self

    def find_words(self, words: Sequence[str]) -> Vector:
        """Return the column of ``counts`` that each word or phrase is counted in, or else -1."""
        found = self.vocabulary.find(words)
        return np.where(found >= 0, found, self.vocabulary.find([str(w).lower() for w in words]))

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
        held = rng.permutation(self.num_documents) < size
        return self._part(~held, "training"), self._part(held, "test")

    def link_frame(self) -> pd.DataFrame:
        """Return the links as a DataFrame with the columns ``source`` and ``target``."""
        import pandas as pd

        source, target = self.links.nonzero()
        return pd.DataFrame({"source": self.ids[source], "target": self.ids[target]})

    def to_graph(self) -> Graph:
        """Return a graph with an edge from document to word for each token.

        Any model of graphs can be fitted to it. Empty documents are left out.
        """
        require_expandable(self.num_tokens, self.counts.nnz, "The corpus's tokens")
        lengths, counts = self.lengths[self.lengths > 0], self.counts
        return Graph(
            np.repeat(np.arange(len(lengths), dtype=np.int32), lengths),
            np.repeat(counts.indices.astype(np.int32), counts.data),
            self.ids.keep(self.lengths > 0),
            self.vocabulary,
            Reading("a corpus", rows=self.num_tokens, keep_repeats=True),
        )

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
            "intake": np.frombuffer(json.dumps(self.intake.to_dict()).encode(), np.uint8),
        }
        for name in _LAYOUTS:
            if layout := getattr(self.intake, name):
                text = json.dumps(layout.to_dict(), default=float)
                arrays[f"{name}_layout"] = np.frombuffer(text.encode(), np.uint8)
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

        def matrix(name: str, width: int) -> sparse.csr_array:
            parts = tuple(arrays[f"{name}_{part}"] for part in _PARTS)
            result = sparse.csr_array(parts, shape=(len(ids), width), copy=True)
            result.check_format()
            if (result.data <= 0).any():
                raise ValueError(f"its {name} are not positive")
            return result

        labels = np.array(json.loads(arrays["labels"].tobytes()), object).reshape(len(ids))
        saved = {name: arrays[f"{name}_layout"] for name in _LAYOUTS if f"{name}_layout" in arrays}
        layouts = {name: Reading.from_dict(json.loads(bytes(text))) for name, text in saved.items()}
        intake = Intake(**json.loads(arrays["intake"].tobytes()) | layouts)
        counts, links = matrix("counts", len(vocabulary)), matrix("links", len(ids))
        return cls(ids, vocabulary, counts, links, labels, intake)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Corpus)
            and (self.ids, self.vocabulary) == (other.ids, other.vocabulary)
            and not (self.counts != other.counts).nnz
            and not (self.links != other.links).nnz
            and np.array_equal(self.labels, other.labels)
        )

    def __hash__(self) -> int:
        return hash((self.ids, self.vocabulary))

    def __repr__(self) -> str:
        return (
            f"Corpus({counted(self.num_documents, 'document')}, {counted(self.num_words, 'word')}, "
            f"{counted(self.num_tokens, 'token')}, {counted(self.num_links, 'link')}"
            f"{', labelled' * bool((self.labels != '').any())})"
        )

    def _part(self, wanted: Vector, name: str) -> Corpus:
        kept = ("columns", "width", "stop_words", "token_pattern", *_LAYOUTS)
        intake = Intake(
            (f"The {name} part of {self}.",), **{key: getattr(self.intake, key) for key in kept}
        )
        counts, links = self.counts[wanted], self.links[wanted][:, wanted]
        part = Corpus(
            self.ids.keep(wanted), self.vocabulary, counts, links, self.labels[wanted], intake
        )
        return part.without_rare_words(1)


def link_matrix(source: Vector, target: Vector, size: int) -> sparse.csr_array:
    """Return a matrix of ones for the links between different documents, skipping codes of -1."""
    wanted = (source >= 0) & (target >= 0) & (source != target)
    ends = source[wanted], target[wanted]
    return sparse.csr_array((np.ones(wanted.sum(), bool), ends), (size, size)).astype(np.int8)
