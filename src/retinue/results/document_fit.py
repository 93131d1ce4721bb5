"""The fitted result for documents."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, frozen, rows_to_one
from retinue.data.corpus import Corpus
from retinue.errors import InputError, require_choice, require_count
from retinue.fitting.corpus_settings import complete, part
from retinue.inference.em.solver import Restart
from retinue.inference.em.surfer import Surfer
from retinue.io.archive import Arrays, FilePath, inside, under, write_archive
from retinue.io.exporting import write_tables
from retinue.models.core.predictive import Table, as_table
from retinue.models.link_prior import LinkPrior
from retinue.posterior import alignment
from retinue.posterior.estimates import Estimate
from retinue.posterior.run import Run
from retinue.predict import listing, memberships, topic_scores
from retinue.results.graph_fit import Fit

if TYPE_CHECKING:
    import pandas as pd


class Point(NamedTuple):
    """EM's estimate: theta (documents by topics), beta (topics by words) and pi."""

    theta: Vector
    beta: Vector
    pi: Vector


@dataclass(frozen=True, eq=False, repr=False)
class DocumentFit:
    """A corpus and its topics, numbered from the largest. Make one with `fit` or `load`.

    Attributes
    ----------
    corpus
        The documents and links that were fitted.
    settings
        Every choice that made this fit.
    point
        The estimate of ``plsa`` or ``limtm``.
    restarts
        The record of each run of EM. For ``link-prior``, of the runs that gave its ranking.
    gibbs
        For ``lda`` and ``link-prior``: the `Fit` of ``corpus.to_graph()``, with its chains.
    """

    corpus: Corpus
    settings: Mapping[str, Any]
    point: Point | None
    restarts: tuple[Restart, ...]
    gibbs: Fit | None

    def __post_init__(self) -> None:
        settings = {
            name: frozen(value) if isinstance(value, np.ndarray) else value
            for name, value in self.settings.items()
        }
        object.__setattr__(self, "settings", MappingProxyType(settings))
        if self.point:
            object.__setattr__(self, "point", Point(*map(frozen, self.point)))

    def __reduce__(self) -> tuple[Any, ...]:
        # A read-only mapping cannot be pickled.
        return type(self), (self.corpus, dict(self.settings), self.point, self.restarts, self.gibbs)

    def topics(self, n: int = 10, *, by: str = "lift") -> pd.DataFrame:
        """List each topic's ``n`` leading words, ranked as by `Fit.topics`.

        The columns are ``topic``, ``rank``, ``word``, ``probability``, ``size`` (the topic's share
        of the tokens), ``stability`` (from 0 to 1: how fully other runs found it too) and
        ``coherence`` (the mean NPMI of its ten leading words, from -1 to 1).
        """
        columns = {"size": self.sizes, "stability": self.stability, "coherence": self.coherence}
        return self._leading(n, by, **columns)

    def memberships(
        self, side: str = "documents", ids: Any = None, *, interval: float | None = 0.9
    ) -> pd.DataFrame:
        """Return each document's topics, or with ``side="words"`` each topic's words.

        The table is that of `Fit.memberships`. EM gives no intervals, so no ``low`` or ``high``.
        """
        require_choice("side", side, "documents", "words")
        interval = interval if self.gibbs else None
        if side == "documents":
            return memberships.reader_table(self.theta, self.corpus.ids, ids, interval)
        return memberships.writer_table(self.phi, self.corpus.vocabulary, ids, interval)

    def clusters(self) -> pd.DataFrame:
        """Return each document's ``id``, its leading ``topic``, and that topic's ``share``."""
        import pandas as pd

        topic, share = self.shares.argmax(axis=1), self.shares.max(axis=1)
        return pd.DataFrame({"id": self.corpus.ids[:], "topic": topic, "share": share})

    def important(self, n: int = 10, *, members_first: bool = True) -> pd.DataFrame:
        """List each topic's ``n`` most important documents, by topical ranking of directed links.

        The columns are ``topic``, ``rank``, ``id``, ``importance`` (gamma, which sums to one over
        all documents) and ``share`` (the topic's share of the document). A much-cited document is
        important in every topic, so by default a topic's own cluster is listed before the rest.
        """
        from retinue.predict.network import leaders

        ranks = replace(self.surfer, direction="directed").rank(self.corpus.links, self.shares)
        return leaders(
            ranks.scores, self.shares, self.corpus.ids, require_count("n", n), members_first
        )

    def link_flow(self) -> pd.DataFrame:
        """Share out each link among the pairs of topics at its ends.

        The columns are the topics ``source`` and ``target``, ``links`` (which sum to the number of
        links), ``share`` (of the source's links) and ``lift`` (the ratio to independence).
        """
        from retinue.predict.network import link_flow

        return link_flow(self.corpus.links, self.shares)

    def infer(self, documents: Any, links: Any = None, **options: Any) -> pd.DataFrame:
        """Return ``id``, ``topic`` and ``share`` for new documents, holding the topics fixed.

        Parameters
        ----------
        documents, **options
            As for `read_documents`. For one text, pass ``[text]``. Text becomes words as the fit's
            did, and comes from the same columns if the table has them.
        links
            Pairs of ids, or a `Corpus`, with links between the new documents and the fit's.
            ``plsa`` and ``lda`` make no use of them.
        """
        from retinue.predict import new_documents

        new = new_documents.read_new(self, documents, links, **options)
        theta = Estimate([as_table(new_documents.fold_in(self, new.counts, new.pull))])
        return memberships.reader_table(theta, new.corpus.ids, None, None)

    def explain(self, text: str) -> pd.DataFrame:
        """Share out the words of a new text among the topics: ``word``, ``topic``, ``count``."""
        import pandas as pd

        from retinue.predict import new_documents

        new = new_documents.read_new(self, [text], None)
        theta, cells = new_documents.fold_in(self, new.counts, new.pull), new.counts
        counts = cells.data[:, None] * rows_to_one(theta * self.word_shares.T[cells.indices])
        rows, topics = np.indices(counts.shape).reshape(2, -1)
        words = self.corpus.vocabulary[cells.indices[rows]]
        return pd.DataFrame({"word": words, "topic": topics, "count": counts.ravel()})

    def evaluate(self, test: Any = None, links: Any = None, **options: Any) -> pd.Series:
        """Score the fit on its own documents, or on held-out ones given as for `infer`.

        Returns
        -------
        With no ``test``: ``coherence``, the mean over topics of their ten leading words'. With
        one: the ``perplexity`` and ``log_likelihood`` of a random half of its tokens given the
        other half, the tokens ``scored``, and those ``skipped`` as unknown words. For documents
        with labels, also the ``nmi`` of their leading topics and the ``accuracy`` of logistic
        regression on theta: over five folds, or trained on the fit's and tried on the test's.
        """
        import pandas as pd

        has = self.corpus.labels != ""
        own = self.shares[has], self.corpus.labels[has]
        if test is None:
            if links is not None:
                raise InputError("Links are for placing held-out documents. Give those too.")
            coherence = pd.Series(self.coherence).mean()
            result = {"coherence": float(coherence), "labelled": int(has.sum())}
            if has.any():
                result |= {
                    "nmi": topic_scores.clustering(*own),
                    "accuracy": topic_scores.classification(*own),
                }
            return pd.Series(result, dtype=object)
        from retinue.predict import new_documents

        new = new_documents.read_new(self, test, links, **options)
        result = new_documents.held_out(self, new)
        if (has := new.corpus.labels != "").any():
            given = new_documents.fold_in(self, new.counts, new.pull)[has], new.corpus.labels[has]
            result |= {
                "nmi": topic_scores.clustering(*given),
                "accuracy": topic_scores.accuracy(*own, *given),
            }
        return pd.Series(result, dtype=object)

    def export(
        self, folder: FilePath, n: int = 100, *, interval: float | None = None
    ) -> list[Path]:
        """Write the tables of this class as CSV files, with ``n`` words or documents a topic."""
        tables = {"memberships": self.memberships(interval=interval), "topics": self.topics(n)}
        tables["clusters"] = self.clusters()
        if self.corpus.num_links:
            tables |= {"important": self.important(n), "link_flow": self.link_flow()}
        return write_tables(folder, tables)

    def to_pyldavis(self) -> dict[str, Any]:
        """Return the keywords of ``pyLDAvis.prepare``."""
        return {
            "topic_term_dists": self.word_shares,
            "doc_topic_dists": self.shares,
            "doc_lengths": self.corpus.lengths,
            "vocab": self.corpus.vocabulary[:],
            "term_frequency": self.corpus.frequencies,
        }

    def to_arviz(self) -> Any:
        """Return the traces of a sampled fit, for ArviZ."""
        from retinue.diagnostics.traces import to_arviz

        return to_arviz(self)

    def diagnose(self, test: Any = None) -> Any:
        """Return a verdict in plain words on whether to trust this fit."""
        from retinue.diagnostics.verdict import diagnose

        return diagnose(self, test)

    def report(self, path: FilePath, *, test: Any = None, names: Any = None) -> None:
        """Write one HTML page of diagnostics, with scores on ``test`` and display ``names``."""
        from retinue.diagnostics.report import write_report

        write_report(self, path, test=test, names=names)

    def save(self, path: FilePath) -> None:
        """Write the fit to one file, which `retinue.load` opens."""
        header: dict[str, Any] = {"settings": dict(self.settings), "restarts": len(self.restarts)}
        arrays = inside("corpus", self.corpus.to_arrays())
        for index, restart in enumerate(self.restarts):
            arrays |= inside(f"restart{index}", restart._asdict())
        if self.point:
            arrays |= inside("point", self.point._asdict())
        if self.gibbs:
            header["gibbs"], sampled = self.gibbs.run.to_archive()
            arrays |= inside("gibbs", sampled)
        write_archive(path, "documents", header, arrays)

    @classmethod
    def from_archive(cls, header: Mapping[str, Any], arrays: Arrays) -> DocumentFit:
        """Rebuild a fit, raising an error unless its parts agree."""
        corpus = Corpus.from_arrays(under("corpus", arrays))
        settings = complete(header["settings"]["model"], header["settings"])
        size, num_topics = corpus.num_documents, settings["num_topics"]
        restarts = tuple(Restart(**under(f"restart{i}", arrays)) for i in range(header["restarts"]))
        if any(r.clusters.shape != (size,) or r.clusters.max() >= num_topics for r in restarts):
            raise ValueError("its restarts do not fit its corpus")
        if "gibbs" in header:
            run = Run.from_archive(header["gibbs"], under("gibbs", arrays), LinkPrior)
            if not run.finished or run.problem.graph != corpus.to_graph():
                raise ValueError("its chains do not fit its corpus")
            return cls(corpus, settings, None, restarts, Fit(run))
        point = Point(**under("point", arrays))
        shapes = [(size, num_topics), (num_topics, corpus.num_words), (num_topics,)]
        if [table.shape for table in point] != shapes or not restarts:
            raise ValueError("its topics do not fit its corpus")
        return cls(corpus, settings, point, restarts, None)

    @property
    def num_topics(self) -> int:
        """K."""
        return self.settings["num_topics"]

    @property
    def surfer(self) -> Surfer:
        """The settings of the ranking; the usual ones for a model that makes no use of links."""
        return part(Surfer, self.settings)

    @property
    def best(self) -> int:
        """The number of the restart that was kept: they are listed from the best."""
        return 0

    @property
    def converged(self) -> bool | None:
        """Whether the restart that was kept settled within ``max_rounds``. None for ``lda``."""
        if not self.restarts:
            return None
        return bool(self.restarts[self.best].change[-1] < self.settings["tolerance"])

    @cached_property
    def sizes(self) -> Vector:
        """pi: each topic's share of the tokens."""
        sizes = self.gibbs.sizes if self.gibbs else self._point.pi.astype(float)
        return frozen(sizes / sizes.sum())

    @cached_property
    def stability(self) -> Vector:
        """How fully other chains or restarts keep each topic's tokens or documents together."""
        if self.gibbs:
            return frozen(self.gibbs.stability)
        own, size = self.shares.argmax(axis=1), self.num_topics
        others = [r.clusters for index, r in enumerate(self.restarts) if index != self.best]
        overlaps = [alignment.match(own, other, size)[1] for other in others]
        return frozen(np.mean(overlaps, axis=0) if others else np.full(size, np.nan))

    @cached_property
    def coherence(self) -> Vector:
        """The mean NPMI, over the corpus, of each topic's ten leading words by lift."""
        table = self._leading(10, "lift")
        words, topics = self.corpus.vocabulary.find(table["word"]), table["topic"].to_numpy()
        listed = [words[topics == topic] for topic in range(self.num_topics)]
        return frozen(topic_scores.coherence(self.corpus.counts, listed))

    @cached_property
    def shares(self) -> Vector:
        """theta as an array, with a row for each of ``corpus.ids``."""
        return _shares(_mean(self.theta) if self.gibbs else self._point.theta)

    @cached_property
    def word_shares(self) -> Vector:
        """beta as an array, with a row for each topic and a column for each word."""
        return _shares(_mean(self.phi) if self.gibbs else self._point.beta)

    @cached_property
    def theta(self) -> Estimate:
        """Each document's topics."""
        if not self.gibbs:
            return Estimate([as_table(self.shares)])
        sampled, filled = self.gibbs.theta, self.corpus.lengths > 0
        if filled.all():
            return sampled
        # The sampler never saw the empty documents, which get their neighbours' topics.
        means = np.tile(self.sizes, (len(filled), 1))
        means[filled] = _mean(sampled)
        counts = means[~filled] + 1e-9
        if self.settings.get("xi"):
            near = self.surfer.followed(self.corpus.links).T.tocsr()[~filled]
            counts += near[:, filled] @ means[filled]
        rows = np.argsort(np.argsort(~filled, kind="stable"))

        def padded(table: Table) -> Table:
            cells = sparse.vstack([table.cells, sparse.csr_array(counts)], "csr")
            left = np.pad(table.left, ((0, len(counts)), (0, 0)))
            return Table(cells[rows], left[rows], table.right)

        evidence = [padded(table) for table in sampled.evidence or ()]
        return Estimate([table.normalised() for table in evidence], evidence)

    @cached_property
    def phi(self) -> Estimate:
        """Each topic's words."""
        return self.gibbs.phi if self.gibbs else Estimate([as_table(self.word_shares)])

    @property
    def _point(self) -> Point:
        assert self.point is not None
        return self.point

    def _leading(self, n: int, by: str, **columns: Vector) -> pd.DataFrame:
        words, frequencies = self.corpus.vocabulary, self.corpus.frequencies
        table = listing.top_writers(self.phi, words, frequencies, n, by, **columns)
        return table.rename(columns={"writer": "word"})

    def __repr__(self) -> str:
        shown = [
            f"{name} {'learned' if value is None else 'given' if np.ndim(value) else value}"
            for name, value in self.settings.items()
            if name not in ("model", "num_topics")
        ]
        lines = [
            f"Fit of {self.settings['model']} with {self.num_topics:,} topics to {self.corpus}",
            ", ".join(shown),
        ]
        if self.restarts:
            rounds = len(self.restarts[self.best].change)
            lines.append(f"EM {'settled' if self.converged else 'was stopped'} at round {rounds}.")
        return "\n".join(lines)


def _mean(estimate: Estimate) -> Vector:
    return sum(draw.rows(slice(None)) for draw in estimate.draws) / len(estimate.draws)  # type: ignore[return-value]


def _shares(table: Vector) -> Vector:
    return frozen(rows_to_one(table.astype(float)))
