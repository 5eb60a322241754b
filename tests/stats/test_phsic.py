"""Pointwise HSIC."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kernwise as kw
from kernwise.stats import features, phsic


def curve(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (n, 1))
    return x, np.sin(2 * x) + 0.05 * rng.normal(size=(n, 1))


def translations(n, seed=0):
    """Sentences of made-up words, and the same word for word in a script that has no spaces."""
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("abdegiklmnorstu"), (40, 5))]
    sentences = np.random.default_rng(seed).integers(40, size=(n, 5))
    first = [" ".join(words[word] for word in sentence) for sentence in sentences]
    return first, ["".join(chr(0x4E00 + word) for word in sentence) for sentence in sentences]


def lengths(texts):
    return [[len(text), text.count("a")] for text in texts]


def test_linear_scores_equal_the_formula():
    x, y, new = np.random.default_rng(0).normal(3, 1, size=(3, 50, 4))
    covariance = np.cov(x.T, y.T, bias=True)[:4, 4:]
    expected = np.einsum("ia,ab,ib->i", new - x.mean(0), covariance, x - y.mean(0))
    assert kw.PointwiseHSIC("linear").fit(x, y).score_pairs(new, x) == pytest.approx(expected)
    assert kw.PointwiseHSIC(kw.kernels.Linear(1.0)).fit(x, y).score_pairs(new, x) == pytest.approx(expected)


def test_chunks_add_up(monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(2, 90, 3))
    whole = kw.PointwiseHSIC("cosine").fit(x, y).score_pairs(x, y)
    monkeypatch.setattr(features, "_CHUNK", 8)
    model = kw.PointwiseHSIC("cosine").partial_fit(x[:30], y[:30]).partial_fit(x[30:], y[30:])
    assert model.n_pairs_ == 90
    assert model.score_pairs(x, y) == pytest.approx(whole)
    assert model.fit(x[:30], y[:30]).n_pairs_ == 30


@pytest.mark.parametrize("kept", [0, 100])
def test_fit_score_leaves_each_pair_out(kept, monkeypatch):
    monkeypatch.setattr(phsic, "_KEPT_ROWS", kept)
    x, y = np.random.default_rng(0).normal(size=(2, 20, 3))
    expected = kw.PointwiseHSIC("linear").fit(x[1:], y[1:]).score_pairs(x[:1], y[:1])
    assert kw.PointwiseHSIC("linear").fit_score(x, y)[0] == pytest.approx(expected[0])


@pytest.mark.parametrize(("make", "least"), [(curve, 0.88), (translations, 0.97)])
def test_new_mismatched_pairs_score_low_before_and_after_saving(make, least, tmp_path):
    model, (x, y) = kw.PointwiseHSIC().fit(*make(600)), make(200, seed=1)
    y[100:] = y[:99:-1]
    scores = model.score_pairs(x, y)
    assert roc_auc_score(np.arange(200) < 100, scores) > least
    model.save(tmp_path / "model")
    assert np.array_equal(kw.load(tmp_path / "model").score_pairs(x, y), scores)
    assert model.score_pairs(x[:1], y[:1]) == pytest.approx(scores[:1], rel=1e-4)


def test_text_comes_in_any_container_and_beside_a_table():
    texts, _ = translations(60)
    texts[5] = None
    table = pd.DataFrame({"letters": [len(set(text or "")) for text in texts], "kind": ["u", "v"] * 30})
    expected = kw.PointwiseHSIC().fit_score(texts, table)
    assert kw.PointwiseHSIC().fit_score(pd.Series(texts), table) == pytest.approx(expected)
    assert kw.PointwiseHSIC().fit_score(np.array(texts), table) == pytest.approx(expected)


def test_a_function_encodes_text_and_is_asked_for_after_loading(tmp_path):
    x, y = translations(50)[0], translations(50, seed=1)[0]
    model = kw.PointwiseHSIC("cosine", encoder=lengths).fit(x, y)
    expected = kw.PointwiseHSIC("cosine").fit(lengths(x), lengths(y)).score_pairs(lengths(x), lengths(y))
    assert model.score_pairs(x, y) == pytest.approx(expected)
    model.save(tmp_path / "model")
    loaded = kw.load(tmp_path / "model")
    with pytest.raises(ValueError, match=r"set model\.encoder"):
        loaded.score_pairs(x, y)
    loaded.encoder = lengths
    assert loaded.score_pairs(x, y) == pytest.approx(expected)


def test_a_name_goes_to_sentence_transformers(monkeypatch):
    x, y = translations(50)[0], translations(50, seed=1)[0]
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ValueError, match=r"kernwise\[text\]"):
        kw.PointwiseHSIC(encoder="tiny").fit(x, y)
    library = SimpleNamespace(SentenceTransformer={"tiny": SimpleNamespace(encode=lengths)}.get)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    assert kw.PointwiseHSIC(encoder="tiny").fit(x, y).hsic_ == kw.PointwiseHSIC(encoder=lengths).fit(x, y).hsic_


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: kw.PointwiseHSIC().fit(x, y[:-1]), "X has 9 rows and Y has 8 rows"),
        (lambda x, y: kw.PointwiseHSIC().fit(["a", "b"], ["c", "d"]), "too few rows"),
        (lambda x, y: kw.PointwiseHSIC().fit([" "] * 9, y), "every text is empty"),
        (lambda x, y: kw.PointwiseHSIC().score_pairs(x, y), "not fitted"),
        (lambda x, y: kw.PointwiseHSIC("rbf").fit(x, y), "kernel must be"),
        (lambda x, y: kw.PointwiseHSIC(rank=0).fit(x, y), "rank must be"),
        (lambda x, y: kw.PointwiseHSIC(encoder=lambda texts: [[1.0]]).fit(["a"] * 9, y), "one vector"),
        (lambda x, y: kw.PointwiseHSIC().fit(list("abcabcabc"), y).score_pairs(x, y), "X is not text"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(*curve(9))
