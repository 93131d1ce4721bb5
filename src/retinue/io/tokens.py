"""Checking the options that say how text becomes words, and counting documents by them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from retinue.data.corpus import Corpus
from retinue.data.text_rules import CJK, WORD, TextRules, Tokenizer, checksum
from retinue.data.word_counts import count_words, merge_forms
from retinue.errors import InputError, require_number
from retinue.io.collocations import TokenStream, find_phrases
from retinue.messages import counted

_THRESHOLD, _FEWEST_DOCUMENTS = 0.5, 3  # for a phrase to be found
# Longer than nearly any word of the scripts that are written without spaces. Katakana alone spells
# loan words, which are long.
_CLAUSE = re.compile(
    f"(?![\u30a0-\u30ff]{{5}})[{CJK}]{{5}}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{{16}}"
)


@dataclass(frozen=True)
class TextOptions:
    """The keywords of `read_documents` that say how text becomes words, as they were given."""

    stop_words: str | Iterable[str] | None = "auto"
    token_pattern: str = WORD
    tokenizer: Tokenizer | None = None
    stem: str | bool | None = None
    phrases: str | bool | Iterable[str] | None = None
    phrase_threshold: float | None = None

    @property
    def finds_phrases(self) -> bool:
        """Whether phrases are to be found in the documents."""
        return self.phrases is True or (isinstance(self.phrases, str) and self.phrases == "auto")

    def require_none(self, reason: str, *but: str) -> None:
        """Refuse any option that was given, except those named."""
        for name, value in vars(self).items():
            default = getattr(TextOptions, name)
            if name not in but and (type(value) is not type(default) or value != default):
                raise InputError(f"Leave out `{name}`: {reason}.")

    def rules(self, given_as: Any, like: Corpus | None) -> TextRules:
        """Return the rules for documents given as ``texts``, ``tokens`` or ``counts``."""
        if self.tokenizer is not None and not callable(self.tokenizer):
            raise InputError(
                f"`tokenizer` must be a function from a text to its tokens, not {self.tokenizer!r}."
            )
        if like is not None:
            self.require_none("new documents are read with the fit's words", "tokenizer")
            return self._earlier(like.intake.rules, given_as)
        if self.tokenizer is not None and given_as != "texts":
            raise InputError(f"`tokenizer` is for texts. Leave it out for {given_as}.")
        own = given_as == "tokens" or self.tokenizer is not None
        if own and self.token_pattern != WORD:
            raise InputError("Leave out `token_pattern`: your own tokens are not split again.")
        stem = self._language()
        words = _stop_words(self.stop_words, None if own else stem or "english")
        rules = TextRules("tokens" if own else given_as, words, self.token_pattern, stem)
        try:
            if rules.pattern.groups > 1:
                raise re.error("it has more than one capturing group")
        except (re.error, TypeError) as error:
            raise InputError(
                f"`token_pattern` {self.token_pattern!r} is no use: {error}."
            ) from error
        if (function := self.tokenizer) is not None:
            name = getattr(function, "__qualname__", type(function).__name__)
            rules = replace(
                rules,
                tokenizer=function,
                tokenizer_name=name,
                tokenizer_checksum=checksum(function),
            )
        return replace(rules, phrases=self._listed_phrases(rules))

    def _earlier(self, rules: TextRules, given_as: str) -> TextRules:
        """Return an earlier corpus's rules, with the tokenizer that a fit file could not hold."""
        if rules.given_as == "counts" and (given_as == "tokens" or self.tokenizer is not None):
            rules = replace(rules, given_as="tokens", stop_words=None)  # its columns are the filter
        if self.tokenizer is None:
            return rules
        if rules.given_as != "tokens":
            raise InputError("Leave out `tokenizer`: the earlier documents were split without one.")
        if rules.tokenizer_checksum not in (None, checksum(self.tokenizer)):
            raise InputError(
                f"This `tokenizer` splits text differently from {rules.tokenizer_name}, which "
                "split the earlier documents. Pass that one, or give lists of tokens."
            )
        return replace(rules, tokenizer=self.tokenizer)

    def _language(self) -> str | None:
        """Return the name of the stemmer."""
        if self.stem is None or self.stem is False:
            return None
        from Stemmer import algorithms

        name = self.stem
        if name is True:
            name = self.stop_words if isinstance(self.stop_words, str) else "auto"
        if (language := _full_name("english" if name == "auto" else name)) not in algorithms():
            raise InputError(f"`stem` must be one of {', '.join(algorithms())}, not {name!r}.")
        return language

    def _listed_phrases(self, rules: TextRules) -> tuple[tuple[str, ...], ...]:
        require_number("phrase_threshold", self.phrase_threshold, 0, 1)
        if self.phrase_threshold is not None and not self.finds_phrases:
            raise InputError('`phrase_threshold` is for `phrases="auto"`. Give both, or neither.')
        if self.finds_phrases and rules.given_as == "counts":
            raise InputError("A matrix has lost the order of the words. Leave out `phrases`.")
        if self.finds_phrases or self.phrases is None or self.phrases is False:
            return ()
        if isinstance(self.phrases, str) or not isinstance(self.phrases, Iterable):
            raise InputError(
                f"`phrases` must be 'auto' or a list of phrases, not {self.phrases!r}."
            )
        phrases = {tuple(rules.split_phrase(phrase)) for phrase in self.phrases}
        return tuple(sorted((phrase for phrase in phrases if len(phrase) > 1), key=str))


def count_documents(
    documents: Iterable[Any], rules: TextRules, options: TextOptions, min_documents: int
) -> tuple[sparse.csr_array, list[str], TextRules]:
    """Return the counts of texts or tokens, the words, and the rules with any phrases found."""
    gaps = options.finds_phrases or bool(rules.phrases)
    tokens: Iterable[list[str]] = (rules.split(document, gaps=gaps) for document in documents)
    if options.finds_phrases:
        tokens = TokenStream(tokens)
        threshold = _THRESHOLD if options.phrase_threshold is None else options.phrase_threshold
        found = find_phrases(tokens, rules, threshold, max(min_documents, _FEWEST_DOCUMENTS))
        rules = replace(rules, phrases=tuple(found))
    return *count_words(tokens, rules), rules


def check_spaces(counts: sparse.csr_array, words: Sequence[str], like: Corpus | None) -> str:
    """Refuse text that is mostly written without spaces. If only some of it is, return a note."""
    known = () if like is None else like.vocabulary
    clauses = [at for at, word in enumerate(words) if _CLAUSE.search(word) and word not in known]
    if not clauses:
        return ""
    letters = np.array(list(map(len, words)))
    unspaced, whole = counts[:, clauses] @ letters[clauses], counts @ letters
    advice = (
        f"no spaces between its words, as in {max((words[at] for at in clauses), key=len)[:20]!r}, "
        "so it needs segmenting: put spaces in with a tool for its language"
    )
    if like is None:
        advice += (
            ", pass such a tool as the tokenizer (for Chinese, `tokenizer=jieba.lcut`), or pass "
            '`token_pattern=r"\\w"` to take each character as a word'
        )
    if 2 * unspaced.sum() > whole.sum():
        raise InputError(f"The text has {advice}.")
    number = int((2 * unspaced > whole).sum())
    return f"The text of {counted(number, 'document')} has {advice}." if number else ""


def read_alike(corpus: Corpus, like: Corpus) -> Corpus:
    """Return a corpus with its stems named as in ``like``, unless it was split by other rules."""
    ours, theirs = corpus.intake.rules, like.intake.rules
    names = ["stem", "phrases"]
    if ours.given_as == "counts" or theirs.given_as == "counts":
        names = names if ours.stem or ours.given_as != "counts" else []
    else:
        names += ["token_pattern", "stop_words"]
    differing = [name for name in names if getattr(ours, name) != getattr(theirs, name)]
    checksums = {ours.tokenizer_checksum, theirs.tokenizer_checksum} - {None}
    if len(checksums) > 1 or {ours.given_as, theirs.given_as} == {"texts", "tokens"}:
        differing.insert(0, "tokenizer")
    if differing:
        raise InputError(
            f"This corpus and the fit's differ in `{differing[0]}`, so their words do not match. "
            "Give the documents themselves, or read them with `like=fit.corpus`."
        )
    if theirs.stem is None:
        return corpus
    words = corpus.vocabulary.to_series().to_list()
    return corpus.with_words(*merge_forms(corpus.counts, words, theirs, like.vocabulary))


def _stop_words(given: Any, language: str | None) -> str | tuple[str, ...] | None:
    """Return stop words as `TextRules` holds them. ``language`` is what ``"auto"`` means."""
    if isinstance(given, str) and (given, language) == ("auto", "english"):
        return "english"
    if isinstance(given, str):
        import stop_words

        available = sorted(stop_words.AVAILABLE_LANGUAGES)
        if given == "auto":
            given = {"porter": "english", "dutch_porter": "dutch"}.get(language or "", language)
            if given not in available:
                return None
        names = [_full_name(name) for name in given.split(",")]
        if not set(names) <= set(available):
            raise InputError(
                f"`stop_words` must be a list of words, None, or one or more of "
                f"{', '.join(available)}, not {given!r}."
            )
        if names == ["english"]:
            return "english"
        # The words themselves are kept, so that a later version of a list changes no saved fit.
        given = [
            word for name in names if name != "english" for word in stop_words.get_stop_words(name)
        ]
        given += TextRules().stop_set if "english" in names else []
    if given is None:
        return None
    if not isinstance(given, Iterable):
        raise InputError(
            f"`stop_words` must be a language, a list of words or None, not {given!r}."
        )
    words = {unicodedata.normalize("NFC", str(word).lower()).strip("\ufeff ") for word in given}
    return tuple(sorted(words))


def _full_name(language: Any) -> str:
    """Return ``french`` for ``fr`` or ``French``."""
    from stop_words import LANGUAGE_MAPPING

    name = str(language).strip().lower()
    return LANGUAGE_MAPPING.get(name, name)
