"""From text to words: tokens, stop words, stems and phrases, for fitted and new documents alike."""

import io
import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import retinue
from retinue import InputError, read_documents
from retinue.data.corpus import Corpus


def bags(corpus):
    """Each document's words and their counts."""
    words = list(corpus.vocabulary)
    return [{w: n for w, n in zip(words, row, strict=True) if n} for row in corpus.counts.toarray()]


def words_of(text, **options):
    return set(read_documents([text], **options).vocabulary)


def reloaded(corpus):
    return Corpus.from_arrays(corpus.to_arrays())


TOKENS = [["The", "C++", "x", "The"], ["new york", "C++"], []]


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    "source",
    [
        TOKENS,
        [*TOKENS[:2], None],
        tuple(map(tuple, TOKENS)),
        iter(TOKENS),
        list(map(np.array, TOKENS)),
        dict(zip("cab", TOKENS, strict=True)),
        pd.Series([*TOKENS[:2], np.nan]),
        pl.Series(TOKENS),
        pd.DataFrame({"id": list("cab"), "tokens": TOKENS}),
        pd.DataFrame({"tokens": TOKENS}),
        pd.DataFrame({"tokens": TOKENS, "year": 1999, "label": "x", "id": list("cab")}),
        list(zip("cab", TOKENS, strict=True)),
        parquet(pl.DataFrame({"id": list("cab"), "text": TOKENS})),
        io.StringIO(pl.DataFrame({"id": list("cab"), "tokens": TOKENS}).write_ndjson()),
    ],
    ids=lambda source: type(source).__name__,
)
def test_lists_of_tokens_are_taken_as_they_are(source):
    expected = [{"The": 2, "C++": 1, "x": 1}, {"new york": 1, "C++": 1}, {}]
    assert bags(read_documents(source)) == expected


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ([["cat", "dog"], ["tax", "law"]], "cat dog law tax"),
        ({"a": ["cat", "dog"], "b": ["tax", "law"]}, "cat dog law tax"),
        ([[3, 1, 2], [1, 1, 1]], "1 2 3"),
        ([["new\xa0york", "cat"], ["tax", "law"]], "cat law new\xa0york tax"),
        ([["aa", "fat cat"], ["bb", "dog"]], "cat dog fat"),
        ([("aa", "cat"), ("bb", "dog")], "cat dog"),
        ([[1, "cat"], [2, "dog"]], "cat dog"),
        ({"id": ["aa", "bb"], "text": ["cat", "dog"]}, "cat dog"),
    ],
)
def test_lists_of_one_length_are_told_from_a_table(source, words):
    assert list(read_documents(source).vocabulary) == words.split(" ")


def test_after_lists_of_tokens_a_list_is_never_an_id_and_a_text():
    new = read_documents([["C++", "new york"]], like=read_documents(TOKENS))
    assert bags(new) == [{"C++": 1, "new york": 1}]


def test_own_tokens_lose_stop_words_and_punctuation_only_on_request():
    text = "The cat , :-) C++"
    assert words_of(text, tokenizer=str.split) == set(text.split())
    assert words_of(text, tokenizer=str.split, stop_words="en") == {"cat", "C++"}
    assert bags(read_documents([["café", "cafe\u0301 ", " ", ""]])) == [{"café": 2}]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("We've won; they won\u2019t, and it\u02bcll don\u00b4t the cat's hat", {}, "won cat hat"),
        ("I can't", {"stop_words": None}, "not"),
        ("L'homme qu'il voit jusqu'ici, c'est l\u2019ami", {"stop_words": "french"}, "homme ami"),
        ("Der Hund und die Katze", {"stop_words": "de"}, "hund katze"),
        ("La storia dell'arte", {"stop_words": "Italian"}, "storia arte"),
        ("кошка и её собака", {"stop_words": "russian"}, "кошка собака"),
        ("the Hund und cat", {"stop_words": "english,german"}, "hund cat"),
        ("les chevaux et le cheval", {"stem": "french"}, "cheval"),
        ("les chevaux et le cheval", {"stem": True, "stop_words": "fr"}, "cheval"),
        ("猫 的 水 是 机器", {"stop_words": "chinese"}, "猫 水 机器"),
        ("猫 は コンピュータ ネットワーク", {"stop_words": "ja"}, "猫 コンピュータ ネットワーク"),
        ("<b>cat</b> dog", {"token_pattern": r"(?u)>(\w+)<", "phrases": "auto"}, "cat"),
    ],
)
def test_languages(text, options, words):
    assert words_of(text, **options) == set(words.split())


@pytest.mark.parametrize(
    "text", ["机器学习很有趣。", "私は猫が好きです。", "การเรียนรู้ของเครื่องน่าสนใจมาก"]
)
def test_text_without_spaces_is_refused_with_the_remedy(text):
    with pytest.raises(InputError, match=r"needs segmenting.*`tokenizer"):
        read_documents([text])
    assert read_documents([text], tokenizer=list).num_tokens == len(text)
    assert "1 document has no spaces" in read_documents([text, "cats purr " * 9]).describe()


def test_a_long_word_that_was_fitted_needs_no_segmenting():
    corpus = read_documents(["中华人民共和国 机器 学习 大学 研究"])
    assert read_documents(["中华人民共和国"], like=corpus).num_tokens == 1


def test_a_stem_is_shown_as_its_commonest_form():
    corpus = read_documents(["studies studied", "Studies of study", "ponies"], stem="english")
    assert bags(corpus) == [{"studies": 2}, {"studies": 2}, {"ponies": 1}]
    new = read_documents(["studying a pony, studying owls"], like=reloaded(corpus))
    assert bags(new) == [{"studies": 2, "ponies": 1, "owls": 1}]
    assert bags(read_documents(np.array([[1, 2]]), vocabulary=["cat", "cats"], stem=True)) == [
        {"cats": 3}
    ]


def test_listed_phrases_may_hold_anything_and_the_longest_wins():
    phrases = ["Bank of England", "type 2 diabetes", "new york", "new york times", "never seen"]
    texts = ["The Bank of England: type-2 diabetes", "New York Times, New York. New. York type 2"]
    corpus = read_documents(texts, phrases=phrases)
    assert bags(corpus) == [
        {"bank of england": 1, "type 2 diabetes": 1},
        {"new york times": 1, "new york": 1, "new": 1, "york": 1, "type": 1},
    ]
    assert "1 of those listed, such as 'never seen'" in corpus.describe()


def planted_texts():
    """Random words, among which two phrases and two pairs that only look like phrases."""
    rng = np.random.default_rng(0)
    parts = [f"w{n}" for n in range(40)]
    parts += [
        "neural network",
        "neural networks",
        "hidden markov model",
        "full. stop",
        "war and peace",
    ]
    return [" ".join(rng.choice(parts, 30)) for _ in range(60)]


def test_phrases_are_found_and_chance_pairs_are_not():
    texts = planted_texts()
    corpus = read_documents(texts, phrases="auto", stem="english")
    assert {phrase.rstrip("s") for phrase in corpus.phrases} == {
        "neural network",
        "hidden markov model",
    }
    assert corpus.frequencies[corpus.find_words(["Neural networks"])] == " ".join(texts).count(
        "neural"
    )
    assert read_documents(texts[::-1], ids=range(60)[::-1], phrases=True, stem=True) == corpus


@pytest.mark.parametrize(("threshold", "phrases"), [(0.56, ["aa bb"]), (0.57, [])])
def test_the_threshold_is_the_npmi(threshold, phrases):
    # Of the 72 tokens, 6 are aa and 6 are bb, and they make 3 pairs.
    texts = ["aa bb"] * 3 + ["aa", "bb"] * 3 + ["cc"] * 60
    assert np.log(3 * 72 / 6**2) / np.log(72 / 3) == pytest.approx(0.5638, abs=1e-4)
    assert read_documents(texts, phrases="auto", phrase_threshold=threshold).phrases == phrases


PIECES = ["cat", "Cats", "run", "running", "big", "of", "the", ",", "2", "won't"]


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.sampled_from(PIECES)).map(" ".join), min_size=1, max_size=12),
    st.sampled_from([None, "english"]),
    st.sampled_from([None, "auto", ["big cat", "run of the cats", "cat 2"]]),
    st.sampled_from([None, str.split]),
)
def test_a_document_read_again_alone_has_the_same_words(texts, stem, phrases, tokenizer):
    texts = [*texts, "big cat"] * 3
    corpus = read_documents(texts, stem=stem, phrases=phrases, tokenizer=tokenizer)
    saved = reloaded(corpus)
    for text, bag in list(zip(texts, bags(corpus), strict=True))[:4]:
        assert bags(read_documents([text], like=saved, tokenizer=tokenizer)) == [bag]
    assert saved.find_words(list(corpus.vocabulary)).tolist() == list(range(corpus.num_words))
    if not phrases:
        assert corpus.num_tokens == read_documents(texts, tokenizer=tokenizer).num_tokens


def test_a_word_is_found_as_a_document_would_have_it():
    corpus = read_documents(
        ["Genes, cell division", "cell walls"], stem=True, phrases=["cell wall"]
    )
    asked = ["GENE", "the cells", "Cell-Wall", "wall", "cell division", "cell unknown", "the", ""]
    found = [corpus.vocabulary[at] if at >= 0 else None for at in corpus.find_words(asked)]
    assert found == ["genes", "cell", "cell walls", *[None] * 5]
    own = reloaded(read_documents(["New_York us US US"], tokenizer=str.split))
    assert own.vocabulary[own.find_words(["new york", "us", "Us"])].tolist() == [
        "New_York",
        "us",
        "US",
    ]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (["a cat"], {"stem": "klingon"}, "`stem` must be one of .*french"),
        (["a cat"], {"stop_words": 3}, "`stop_words` must be"),
        (["a cat"], {"phrases": "big cat"}, "`phrases` must be"),
        (["a cat"], {"phrase_threshold": 0.3}, "Give both"),
        (["a cat"], {"tokenizer": "str.split"}, "must be a function"),
        (["a cat"], {"tokenizer": str.lower}, "must return a list"),
        (["a cat"], {"tokenizer": int}, "failed on 'a cat'"),
        (["a cat"], {"tokenizer": str.split, "token_pattern": "a"}, "Leave out `token_pattern`"),
        (["a cat"], {"references": "cites"}, "needs a table"),
        (TOKENS, {"tokenizer": str.split}, "is for texts"),
        (["a cat", ["dog"]], {}, "Give one kind"),
        ([[("cat", 2)], [("cat", 1), ("dog", 1)]], {}, "sparse matrix"),
        ([[["a"], ["b"], ["c"]], [["a"]]], {}, "must be a string"),
        (sparse.eye_array(2), {"phrases": "auto"}, "order of the words"),
        (sparse.eye_array(2), {"stem": True}, "Give `vocabulary`"),
    ],
)
def test_mistakes_are_named(source, options, message):
    with pytest.raises(InputError, match=message):
        read_documents(source, **options)


PETS = ["Cats purr big cats", "cats purr purrs", "Tax laws courts", "tax law law courts"]


def fitted(tmp_path, source, **options):
    fit = retinue.fit(read_documents(source, **options), num_topics=2, num_restarts=1)
    fit.save(tmp_path / "text.fit")
    return fit, retinue.load(tmp_path / "text.fit")


def test_a_saved_fit_asks_for_its_tokenizer_and_knows_another(tmp_path):
    fit, loaded = fitted(tmp_path, PETS, tokenizer=str.split)
    expected = fit.infer(PETS)
    assert pickle.loads(pickle.dumps(fit)).infer(PETS).equals(expected)
    assert loaded.infer(PETS, tokenizer=lambda text: text.split()).equals(expected)
    assert loaded.infer([text.split() for text in PETS]).equals(expected)
    for use in (loaded.infer, loaded.evaluate, loaded.diagnose):
        with pytest.raises(InputError, match=r"str\.split, and a fit file holds no code"):
            use(PETS)
    with pytest.raises(InputError, match="splits text differently"):
        loaded.infer(PETS, tokenizer=lambda text: text.lower().split())
    with pytest.raises(InputError, match="differ in `tokenizer`"):
        loaded.evaluate(read_documents(PETS))


def test_a_corpus_read_apart_is_respelt_or_refused(tmp_path):
    _, fit = fitted(tmp_path, PETS, stem="english")
    new = ["cat cat court", "purrs law"]
    assert fit.infer(read_documents(new, stem="english")).equals(fit.infer(new))
    assert fit.infer([text.title().split() for text in new]).equals(fit.infer(new))
    assert fit.evaluate(new * 3)["skipped"] == 0
    for options, name in [({}, "stem"), ({"stem": True, "stop_words": None}, "stop_words")]:
        with pytest.raises(InputError, match=f"differ in `{name}`.*like=fit.corpus"):
            fit.infer(read_documents(new, **options))
    with pytest.raises(InputError, match="Leave out `stem`"):
        fit.infer(new, stem="french")


def test_the_command_line(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is put back
    pd.DataFrame({"id": list("dcba"), "text": PETS}).to_csv("pets.csv", index=False)
    (tmp_path / "mine.py").write_text("def split(text):\n    return text.lower().split()\n")
    (tmp_path / "phrases.txt").write_bytes("\ufeff# mine\r\ntax law\r\n\r\n".encode())
    (tmp_path / "stop").write_text("big, owl\n")
    own = ("--tokenizer", "mine.py:split")
    flags = ("--stem", "en", "--phrases", "phrases.txt", "--stop-words", "stop", *own)
    assert command("fit", "pets.csv", "-o", "p.fit", "--topics", 2, "--restarts", 1, *flags)[0] == 0
    assert list(retinue.load("p.fit").corpus.vocabulary) == [
        "cats",
        "courts",
        "law",
        "purr",
        "tax law",
    ]
    status, _, error = command("infer", "p.fit", "pets.csv")
    assert (status, "--tokenizer" in error) == (2, True)
    assert "knows 11 of 11 tokens" in command("infer", "p.fit", "pets.csv", *own)[2]
    assert (
        json.loads(command("inspect", "pets.csv", "--tokenizer", "str.split", "--json")[1])["words"]
        == 10
    )
    assert "Cannot find no.such" in command("inspect", "pets.csv", "--tokenizer", "no.such")[2]
    assert re.search(
        "--stop-words must be.*french", command("inspect", "pets.csv", "--stop-words", "frnch")[2]
    )
