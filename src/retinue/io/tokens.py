"""Splitting texts into words, and counting them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

import numpy as np
from scipy import sparse

from retinue.data.corpus import WORD, Intake
from retinue.errors import InputError

_CJK = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"  # kana and Chinese characters
_HANGUL = "\uac00-\ud7a3"
# Longer than nearly any word of the scripts that are written without spaces.
_CLAUSE = re.compile(f"[{_CJK}]{{5}}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{{16}}")
# English contractions: "we've" is "we" and "cat's" is "cat", but "won't" is not "won".
_ENDING = re.compile(r"['\u2019](?<=\w.)(?:ll|ve|re)\b")
_NEGATION = re.compile(r"\b(?:[a-z]{1,6}n['\u2019]t)\b")


def count_words(texts: Iterable[str], intake: Intake) -> tuple[sparse.csr_array, Sequence[str]]:
    """Return a matrix of counts, documents by words, and the words of its columns."""
    from sklearn.feature_extraction.text import CountVectorizer

    if isinstance(intake.stop_words, str) and intake.stop_words != "english":
        raise InputError(
            f"`stop_words` must be 'english', a list of words or None, not {intake.stop_words!r}."
        )
    usual = intake.token_pattern == WORD

    def prepare(text: str) -> str:
        text = unicodedata.normalize("NFC", text.lower())
        if usual and ("'" in text or "\u2019" in text):
            return _NEGATION.sub("not", _ENDING.sub("", text))
        return text

    pattern = _word() if usual else intake.token_pattern
    counter = CountVectorizer(
        preprocessor=prepare, stop_words=intake.stop_words, token_pattern=pattern
    )
    try:
        split = counter.build_analyzer()
    except (re.error, ValueError) as error:
        raise InputError(f"`token_pattern` {pattern!r} is no use: {error}.") from error
    if not any(map(split, texts)):  # which scikit-learn would refuse, though links may place them
        return sparse.csr_array((len(list(texts)), 0), dtype=np.int32), []
    counter = CountVectorizer(analyzer=split, token_pattern=None, dtype=np.int32)
    counts = sparse.csr_array(counter.fit_transform(texts))
    words = counter.get_feature_names_out().tolist()
    letters = counts.sum(axis=0) * np.array(list(map(len, words)))
    clauses = [at for at, word in enumerate(words) if _CLAUSE.search(word)]
    if usual and 2 * letters[clauses].sum() > letters.sum():
        raise InputError(
            f"The text has no spaces between its words, as in {words[clauses[0]][:20]!r}, so it "
            "needs segmenting: put spaces in with a tool for its language, or pass "
            '`token_pattern=r"\\w"` to take each character as a word.'
        )
    return counts, words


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
    return rf"\b(?=[^\W\d_])(?<!\w[{marks}])(?:\w[\w{marks}]+|[{_CJK}{_HANGUL}])"
