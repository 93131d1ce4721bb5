"""The rules by which a text becomes tokens. A corpus keeps them, to read new texts alike."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import groupby
from typing import Any, Literal

from retinue.data.spelling import SPACES, id_text
from retinue.errors import InputError

Tokenizer = Callable[[str], Iterable[str]]

WORD = r"\b[^\W\d_]\w+"  # two characters or more, starting with a letter
CJK = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"  # kana and Chinese characters
_HANGUL = "\uac00-\ud7a3"
# Starts a token that is no word, such as a comma or the "2" of "type 2 diabetes". It keeps its
# neighbours from being taken for a phrase, and is counted only as part of a phrase that lists it.
GAP = "\0"
_IN_GAP = re.compile(r"\w+|[^\w\s\-\u2010\u2011]")  # spaces and hyphens may lie within a phrase

# Contractions: "we've" is "we" and "jusqu'ici" is "ici", but "won't" is not "won".
_APOSTROPHES = "'\u2019\u2018\u02bc\u00b4`"
_ENDING = re.compile(rf"[{_APOSTROPHES}](?<=\w.)(?:ll|ve|re)\b")
_NEGATION = re.compile(rf"\b[a-z]{{1,6}}n[{_APOSTROPHES}]t\b")
_ELISION = re.compile(rf"\b[a-z]{{0,6}}qu[{_APOSTROPHES}](?=\w)")

# A fit file cannot hold a tokenizer, so it records what the tokenizer makes of this text.
_PROBE = "The Cats weren't running in New-York; 42 e.g. C++ #cafés! 机器学习很有趣。猫が好きです"


@dataclass(frozen=True)
class TextRules:
    """How documents become words. `read_documents` describes the options of the same names.

    Attributes
    ----------
    given_as
        What the documents were: ``texts`` for ``token_pattern`` to split, the user's own
        ``tokens``, or a matrix of ``counts``.
    stop_words
        ``"english"`` for scikit-learn's list, None, or the words themselves.
    phrases
        The tokens of each phrase, whether it was listed or found.
    tokenizer, tokenizer_name, tokenizer_checksum
        The user's function, which is never saved, and how to know it again.
    """

    given_as: Literal["texts", "tokens", "counts"] = "texts"
    stop_words: str | tuple[str, ...] | None = "english"
    token_pattern: str = WORD
    stem: str | None = None
    phrases: tuple[tuple[str, ...], ...] = ()
    tokenizer: Tokenizer | None = field(default=None, compare=False)
    tokenizer_name: str | None = None
    tokenizer_checksum: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the tokenizer's code, ready for JSON."""
        return {name: getattr(self, name) for name in SAVED}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> TextRules:
        """Turn `to_dict` back. A rule that the record lacks has its default."""
        rules = cls(**{name: record[name] for name in SAVED if name in record})
        words = tuple(rules.stop_words) if isinstance(rules.stop_words, list) else rules.stop_words
        return replace(rules, stop_words=words, phrases=tuple(map(tuple, rules.phrases)))

    def split(self, document: Any, *, gaps: bool = False) -> list[str]:
        """Return the tokens of a text or of a list of tokens, stop words and all.

        With ``gaps``, what `token_pattern` passes over is listed too, marked with `GAP`.
        """
        if self.given_as == "tokens":
            return self._own_tokens(document)
        text = document if isinstance(document, str) else " ".join(map(id_text, document))
        text = unicodedata.normalize("NFC", text.lower())
        if self.token_pattern == WORD and any(map(text.__contains__, _APOSTROPHES)):
            text = _NEGATION.sub("not", _ENDING.sub("", text))
            text = _ELISION.sub("", text) if "qu" in text else text
        return list(self._with_gaps(text)) if gaps else self.pattern.findall(text)

    def split_phrase(self, phrase: Any) -> list[str]:
        """Return the tokens of a word or phrase that a user names, with no need of a tokenizer."""
        if self.given_as == "tokens" and self.tokenizer is None and isinstance(phrase, str):
            return phrase.split()
        return self.split(phrase, gaps=True)

    def word_of(self, token: Any) -> str | None:
        """Return the word that a token counts as before stemming, or None if it is dropped."""
        word = unicodedata.normalize("NFC", id_text(token).strip(SPACES))
        if token is None or not word or word[0] == GAP or word.lower() in self.stop_set:
            return None
        # Whoever drops stop words from their own tokens has no use for commas either.
        if self.given_as == "tokens" and self.stop_words:
            return None if all(unicodedata.category(mark)[0] == "P" for mark in word) else word
        return word

    def stemmer(self) -> Callable[[Any], Any]:
        """Return a function from a word or phrase to what all its forms have in common."""
        if self.stem is None:
            return lambda word: word
        from Stemmer import Stemmer

        stems = Stemmer(self.stem, 0).stemWords  # 0: no cache, since each word comes only once
        return lambda word: " ".join(stems(id_text(word).lower().split(" ")))

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """`token_pattern`, as it is applied."""
        return re.compile(_word() if self.token_pattern == WORD else self.token_pattern)

    @cached_property
    def stop_set(self) -> frozenset[str]:
        """The stop words themselves."""
        if self.stop_words != "english":
            return frozenset(self.stop_words or ())
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return ENGLISH_STOP_WORDS

    def _with_gaps(self, text: str) -> Iterator[str]:
        end, group = 0, self.pattern.groups
        for match in self.pattern.finditer(text):
            if (gap := text[end : match.start()]) != " ":
                yield from map(GAP.__add__, _IN_GAP.findall(gap))
            yield match[group] or ""
            end = match.end()
        yield from map(GAP.__add__, _IN_GAP.findall(text[end:]))

    def _own_tokens(self, document: Any) -> list[str]:
        if not isinstance(document, str) or not document:
            return _without_blanks(document)
        if self.tokenizer is None:
            made = f"split by {self.tokenizer_name}, and a fit file holds no code"
            raise InputError(
                f"The earlier documents were {made if self.tokenizer_name else 'lists of tokens'}. "
                "Give these as lists of tokens, or pass the `tokenizer` that splits them alike."
            )
        try:
            tokens = self.tokenizer(document)
            tokens = tokens if isinstance(tokens, str) else list(tokens)
        except Exception as error:
            raise InputError(f"`tokenizer` failed on {document[:40]!r}: {error!r}.") from error
        if isinstance(tokens, str) or not all(isinstance(token, str) for token in tokens[:9]):
            raise InputError(f"`tokenizer` must return a list of strings, not {tokens!r:.60}.")
        return _without_blanks(tokens)


SAVED = tuple(name for name in TextRules.__dataclass_fields__ if name != "tokenizer")


def checksum(tokenizer: Tokenizer) -> int:
    """Return a number that tells most tokenizers apart, by what they make of one fixed text."""
    try:
        return zlib.crc32("\0".join(tokenizer(_PROBE)).encode())
    except Exception:  # some take only their own format, such as JSON
        return 0


def _without_blanks(tokens: Iterable[str]) -> list[str]:
    """Drop the spaces that some segmenters return as tokens, which would break up phrases."""
    return [token for token in tokens if token != " "]


@cache
def _word() -> str:
    """Return `WORD` as it is applied.

    A word may hold the marks (vowel signs, say) that `re` leaves out. One character is enough in
    Chinese, Japanese and Korean.
    """

    def is_mark(code: int) -> bool:
        joiner, styles_emoji = code in (0x200C, 0x200D), 0xFE00 <= code <= 0xFE0F
        return joiner or (unicodedata.category(chr(code))[0] == "M" and not styles_emoji)

    runs = (list(run) for marked, run in groupby(range(0x20000), is_mark) if marked)
    marks = "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs)
    return rf"\b(?=[^\W\d_])(?<!\w[{marks}])(?:\w[\w{marks}]+|[{CJK}{_HANGUL}])"
