"""The result of fitting documents."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Matrix, Vector, frozen
from retinue.data.corpus import Corpus
from retinue.errors import InputError, require_count
from retinue.inference.em.solver import Restart
from retinue.inference.em.surfer import Surfer
from retinue.io.atomic import FilePath
from retinue.messages import counted
from retinue.models.core.predictive import as_table
from retinue.models.limtm import FULL_BELIEF, belief
from retinue.posterior.estimates import Estimate
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import SampledCorpus
from retinue.posterior.saved import write_documents
from retinue.posterior.settings import part, shown
from retinue.predict import topic_scores
from retinue.predict.memberships import theta_table
from retinue.predict.word_lists import leading_words
from retinue.results.base import Result

if TYPE_CHECKING:
    import pandas as pd

    from retinue.diagnostics.held_out import Scores
    from retinue.predict.new_documents import Placer


@dataclass(frozen=True, eq=False, repr=False)
class DocumentFit(Result):
    """A corpus and its topics. Make one with `retinue.fit` or `retinue.load`.

    Examples
    --------
    >>> papers = {"a": "genes and cells", "b": "cells divide", "c": "tax law", "d": "law courts"}
    >>> fit = retinue.fit(papers, links=[("a", "b"), ("c", "d")], num_topics=2)
    >>> topic = fit.clusters().set_index("id")["topic"]
    >>> bool(topic["a"] == topic["b"] != topic["c"])
    True
    """

    posterior: Mode | SampledCorpus
    _settings: dict[str, Any]

    def topics(self, n: int = 10, *, by: str | None = None) -> pd.DataFrame:
        """List each topic's ``n`` leading words.

        Parameters
        ----------
        by
            ``"lift"`` and ``"probability"`` rank as in `Fit.topics`. ``"together"`` takes the
            twenty leading words by lift, and puts first those that most often share a document with
            the others. By default it is the fit's ``listing``, which is ``"together"``.

        Returns
        -------
        pandas.DataFrame
            The columns ``topic``, ``rank``, ``word``, ``probability``, ``size`` (the topic's share
            of the tokens), ``stability`` (from 0 to 1: how fully other runs found it too) and
            ``coherence`` (the mean NPMI of its ten leading words, from -1 to 1).
        """
        table = leading_words(self.posterior, self.corpus, n, by or self._listing)
        return table.assign(coherence=self.coherence[table["topic"]])

    def important(
        self, n: int = 10, *, members_first: bool = True, names: Any = None
    ) -> pd.DataFrame:
        """List each topic's ``n`` most important documents, by topical ranking of directed links.

        A much-cited document is important in every topic. So with ``members_first``, the documents
        whose leading topic this is are listed before the rest.

        Returns
        -------
        pandas.DataFrame
            The columns ``topic``, ``rank``, ``id``, ``importance`` (gamma, which sums to one over
            all documents) and ``share`` (the topic's share of the document).
        """
        from retinue.predict.link_summaries import leaders

        n, surfer = require_count("n", n), replace(self._surfer, direction="directed")
        scores = surfer.rank(self.corpus.links, self.shares).scores
        return self.named(leaders(scores, self.shares, self.corpus.ids, n, members_first), names)

    def link_flow(self) -> pd.DataFrame:
        """Share out each link among the pairs of topics at its two ends.

        Returns
        -------
        pandas.DataFrame
            The topics ``source`` and ``target``, ``links`` (which sum to the number of links),
            ``share`` (of the source's links) and ``lift`` (the ratio to what chance would give).
        """
        from retinue.predict.link_summaries import link_flow

        return link_flow(self.corpus.links, self.shares)

    def infer(self, documents: Any, links: Any = None, **options: Any) -> pd.DataFrame:
        """Return ``id``, ``topic`` and ``share`` for new documents, holding the topics fixed.

        Parameters
        ----------
        documents
            Anything that `read_documents` reads. For one text, pass ``[text]``. Text becomes words
            as the fit's did, and comes from the same columns if the table has them.
        links
            Pairs of ids, or a `Corpus`, with links between the new documents and the fit's. Only
            ``limtm`` and ``link-prior`` use them.
        **options
            Those of `read_documents`.
        """
        new = self.placer.read(documents, links, **options)
        return theta_table(Estimate([as_table(self.placer.theta(new))]), new.corpus.ids)

    def explain(self, text: str) -> pd.DataFrame:
        """Share out the words of a new text among the topics: ``word``, ``topic``, ``count``."""
        import pandas as pd

        new = self.placer.read([text])
        counts = self.placer.word_counts(new)
        rows, topics = np.indices(counts.shape).reshape(2, -1)
        words = self.corpus.vocabulary[new.counts.indices[rows]]
        return pd.DataFrame({"word": words, "topic": topics, "count": counts.ravel()})

    def evaluate(self, test: Any = None, links: Any = None, **options: Any) -> pd.Series:
        """Score the fit on its own documents, or on held-out ones given as for `infer`.

        Returns
        -------
        pandas.Series
            With no ``test``: ``coherence``, the mean over the topics. With one: the ``perplexity``
            and ``log_likelihood`` of a random half of its tokens given the other half, the tokens
            ``scored``, and those ``skipped`` as unknown words. If the documents have labels, also
            the ``nmi`` of their leading topics and the ``accuracy`` of logistic regression on
            theta: over five folds, or trained on the fit's documents and tried on the test's.
        """
        import pandas as pd

        rows = self.corpus.id_order  # so that the folds do not depend on the documents' order
        labelled = self.corpus.labels[rows] != ""
        own = self.shares[rows[labelled]], self.corpus.labels[rows[labelled]]
        if test is None:
            if links is not None:
                raise InputError("`links` are for placing held-out documents. Give those too.")
            scores = {"coherence": pd.Series(self.coherence).mean(), "labelled": len(own[1])}
            if labelled.any():
                scores["nmi"] = topic_scores.clustering(*own)
                scores["accuracy"] = topic_scores.classification(*own)
            return pd.Series(scores, dtype=object)
        new = self.placer.read(test, links, **options)
        scores, _ = self.placer.held_out(new)
        if (labelled := new.corpus.labels != "").any():
            given = self.placer.theta(new)[labelled], new.corpus.labels[labelled]
            scores["nmi"] = topic_scores.clustering(*given)
            scores["accuracy"] = topic_scores.accuracy(*own, *given)
        return pd.Series(scores, dtype=object)

    def to_pyldavis(self) -> dict[str, Any]:
        """Return the keywords of ``pyLDAvis.prepare``, which keep the fit's numbers for topics."""
        return {
            "topic_term_dists": self.word_shares,
            "doc_topic_dists": self.shares,
            "doc_lengths": self.corpus.lengths,
            "vocab": self.corpus.vocabulary[:],
            "term_frequency": self.corpus.frequencies,
            "start_index": 0,
            "sort_topics": False,
        }

    def save(self, path: FilePath) -> None:
        """Write the fit to one file, which `retinue.load` opens."""
        write_documents(path, self.posterior, self._settings)

    @property
    def settings(self) -> Mapping[str, Any]:
        """Every choice that made this fit. A prior that is None was learned, or does not apply."""
        return MappingProxyType(self._settings)

    @property
    def corpus(self) -> Corpus:
        """The documents and links that were fitted."""
        return self.posterior.corpus

    @property
    def shares(self) -> Matrix:
        """theta as an array, with a row for each of ``corpus.ids`` and a column for each topic."""
        return self.posterior.mean_theta

    @property
    def word_shares(self) -> Matrix:
        """phi as an array, with a row for each topic and a column for each word."""
        return self.posterior.mean_phi

    @cached_property
    def coherence(self) -> Vector:
        """The mean NPMI, over the corpus, of each topic's ten leading words."""
        table = leading_words(self.posterior, self.corpus, 10, self._listing)
        words, topics = self.corpus.vocabulary.find(table["word"]), table["topic"].to_numpy()
        listed = [words[topics == topic] for topic in range(self.num_topics)]
        return frozen(topic_scores.coherence(self.corpus.counts, listed))

    @property
    def restarts(self) -> tuple[Restart, ...]:
        """The record of each run of EM, the kept one first. ``link-prior`` ranks by such runs."""
        return self.posterior.restarts

    @property
    def converged(self) -> bool | None:
        """Whether the restart that was kept settled within ``max_rounds``. None without EM."""
        if not self.restarts:
            return None
        return bool(self.restarts[0].change[-1] < self.settings["tolerance"])

    @property
    def link_trust(self) -> str:
        """One line on how far the links were trusted, and why. Empty if the model uses none."""
        if "xi" not in self.settings or not self.corpus.num_links:
            return ""
        xi, found = self.settings["xi"], self.settings.get("homophily")
        if "homophily" not in self.settings or xi != belief(found):
            return f"The links were given the weight xi = {xi:g}, and were not tested."
        if found is None:
            return f"There is too little text to test the links, so they are trusted (xi = {xi:g})."
        said = f"About {found:.0%} of the links join documents on the same topics, so they are"
        if not xi:
            return f"{said} set aside: the topics are those of the text alone (xi = 0)."
        pooled = counted(self.settings["num_hops"], "hop")
        how = "in full" if xi == FULL_BELIEF else "in part"
        return f"{said} trusted {how} (xi = {xi:g}, with words pooled over {pooled})."

    @property
    def trials(self) -> pd.DataFrame | None:
        """What ``num_topics="auto"`` tried and how each did on held-out tokens, or else None."""
        import pandas as pd

        if not isinstance(self.posterior, Mode):
            return super().trials
        return pd.DataFrame(self.posterior.choice["trials"]) if self.posterior.choice else None

    @property
    def placer(self) -> Placer:
        """What reads new documents and finds their topics."""
        from retinue.predict.new_documents import Placer

        return Placer(self.posterior, self.corpus, self._surfer, self.settings.get("xi", 0))

    @property
    def _listing(self) -> str:
        return self.settings.get("listing", "lift")  # a file that names none was listed by lift

    @property
    def _surfer(self) -> Surfer:
        return part(Surfer, self.settings)

    def _scores(self, test: Any) -> Scores:
        from retinue.diagnostics.held_out import document_scores

        return document_scores(self.placer, self.placer.read(test))

    def _important(self, members_first: bool = True) -> pd.DataFrame | None:
        return self.important(members_first=members_first) if self.corpus.num_links else None

    def _more_tables(self, n: int) -> dict[str, pd.DataFrame]:
        tables = {"clusters": self.clusters()}
        if self.corpus.num_links:
            tables |= {"important": self.important(n), "link_flow": self.link_flow()}
        return tables

    def describe(self) -> str:
        """Say what was fitted, and with which settings."""
        lines = [
            f"Fit of {self.settings['model']} with {self.num_topics:,} topics to {self.corpus}",
            ", ".join(shown(self.settings, "model", "num_topics")),
        ]
        if self.restarts:
            rounds = len(self.restarts[0].change)
            lines.append(f"EM {'settled' if self.converged else 'was stopped'} at round {rounds}.")
        return "\n".join(filter(None, [*lines, self.link_trust]))
