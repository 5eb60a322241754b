import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from kernwise.storage import read_model, write_model
from kernwise.tables import Encoding, Timeline, as_keys, as_numbers, as_table, column_names
from kernwise.tables.encoding.text import TextEmbedding
from kernwise.tables.writing import write_csv


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(300),
            "area": np.where(rng.random(300) < 0.1, np.nan, rng.normal(80, 20, 300)),
            "rooms": rng.integers(1, 6, 300),
            "town": rng.choice([f"town{i}" for i in range(12)], 300),
            "lift": rng.random(300) < 0.5,
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=300), "D"),
            "note": [" ".join(rng.choice(["big", "dark", "quiet", "new", "damp"], 6)) for _ in range(300)],
        }
    )
    return frame, frame["town"].str[4:].astype(int).to_numpy() + rng.normal(size=300)


def test_every_container_gives_the_same_matrix(houses, read):
    frame, y = houses
    encoding, x = Encoding.learn(frame, y)
    assert list(encoding.kinds.values()) == ["number", "number", "category", "boolean", "date", "text"]
    assert list(encoding.left_out) == ["id"]
    assert np.isfinite(x).all()
    for other in (pl.from_pandas(frame), pa.Table.from_pandas(frame), read(frame.to_csv(index=False))):
        np.testing.assert_array_equal(Encoding.learn(other, y)[1], x)


def test_saved_encoding_matches_columns_by_name_and_rows_one_by_one(houses, tmp_path):
    frame, y = houses
    encoding, _ = Encoding.learn(frame, y)
    x = encoding.transform(frame)
    write_model(tmp_path / "encoding", encoding)
    loaded = read_model(tmp_path / "encoding")
    other = frame.drop(columns="id").assign(extra="x").iloc[:, ::-1].rename(columns=str.upper)
    np.testing.assert_array_equal(loaded.transform(other), x)
    for row in range(12):
        np.testing.assert_allclose(loaded.transform(frame.iloc[[row]]), x[[row]], atol=1e-6)
    with pytest.raises(ValueError, match="no column 'rooms'"):
        loaded.transform(frame.drop(columns="rooms"))


def test_options_overrule_the_guesses(houses):
    frame, y = houses
    encoding, _ = Encoding.learn(frame, y, features=["id", "rooms", "area"], drop="area", categorical="rooms")
    assert encoding.kinds == {"id": "number", "rooms": "category"}
    assert Encoding.learn(frame[["id"]])[0].kinds == {"id": "number"}


def test_unknown_values_are_unfamiliar_in_proportion_to_their_column(houses):
    frame, y = houses
    encoding, _ = Encoding.learn(frame, y)
    new = frame.iloc[:5].astype({"lift": object, "rooms": float})
    new.loc[1, "town"], new.loc[2, "lift"], new.loc[3, "rooms"], new.loc[4, "area"] = (
        "Atlantis",
        "broken",
        np.nan,
        np.nan,
    )
    ordinary, town, lift, first_gap, usual_gap = encoding.unfamiliar(new)
    assert ordinary == usual_gap == 0
    assert 0 < lift < 0.1
    assert 0.8 < town <= 1
    assert first_gap > 0
    assert np.isfinite(encoding.transform(new)).all()


def test_target_means_never_see_their_own_row_or_a_held_out_one():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"shop": rng.choice([f"s{i}" for i in range(1000)], 4000)})
    y, train = rng.normal(size=4000), rng.random(4000) < 0.8
    x = Encoding.learn(frame, y, train=train)[1]
    assert abs(np.corrcoef(x[train, -1], y[train])[0, 1]) < 0.06
    np.testing.assert_array_equal(Encoding.learn(frame, np.where(train, y, y + 5), train=train)[1], x)


def test_target_means_approach_the_group_means(houses):
    frame, y = houses
    encoding, _ = Encoding.learn(frame[["town"]], y)
    expected = pd.Series(y).groupby(frame["town"]).transform("mean") - y.mean()
    np.testing.assert_allclose(encoding.transform(frame)[:, -1], expected, atol=0.2)


@pytest.mark.parametrize("levels", [2, 5, 200])
def test_renaming_categories_changes_nothing_and_levels_stay_apart(levels):
    codes = np.random.default_rng(levels).integers(levels, size=1000)
    x, renamed = (Encoding.learn(pd.DataFrame({"c": [f"k{code}" for code in c]}))[1] for c in (codes, 999 - codes))
    np.testing.assert_array_equal(x, renamed)
    assert len(np.unique(x, axis=0)) == len(set(codes))


def test_letter_case_parts_categories_only_where_both_spellings_are_common():
    for cells, distinct in ((["AA", "Aa", "aa"] * 10, 3), (["male", "female"] * 10 + ["Male", "female. "], 2)):
        assert len(np.unique(Encoding.learn(pd.DataFrame({"c": cells}))[1], axis=0)) == distinct


def test_dates_keep_nanoseconds_and_show_their_cycles():
    ticks = pd.Timestamp("2024-05-05 12:00") + pd.to_timedelta(np.arange(30), "ns")
    np.testing.assert_allclose(Encoding.learn(pd.DataFrame({"t": ticks}))[1][:, 0] * 86_400e9, np.arange(30), atol=0.02)
    days = pd.date_range("2020-01-01", periods=1000)
    x = Encoding.learn(pd.DataFrame({"t": days}))[1]
    np.testing.assert_array_equal(x[:, 0], np.arange(1000))
    np.testing.assert_allclose(x[7:, 1:3], x[:-7, 1:3], atol=1e-9)
    np.testing.assert_allclose(x[365:, 3:], x[:-365, 3:], atol=0.01)


def test_training_settles_what_a_short_file_leaves_open(read):
    encoding, x = Encoding.learn(read("when;mass\n01/02/2024;1.250 kg\n25/02/2024;0,5 kg\n26/02/2024;7 kg\n"))
    np.testing.assert_array_equal(encoding.transform(read("when;mass\n01/02/2024;1.250 kg\n")), x[:1])
    with pytest.raises(ValueError, match="lb"):
        encoding.transform(read("when;mass\n" + "01/02/2024;3 lb\n" * 3))


def test_code_for_missing_stops_until_it_is_declared_or_kept():
    frame = pd.DataFrame({"gas": [*np.linspace(1, 9, 41), *[-200] * 9]})
    with pytest.raises(ValueError, match="missing=-200"):
        Encoding.learn(frame)
    with pytest.raises(ValueError, match="y holds -200"):
        Encoding.learn(frame.clip(0), frame["gas"])
    with pytest.raises(ValueError, match="declared as missing"):
        Encoding.learn(frame, frame["gas"], missing=-200)
    assert Encoding.learn(frame, missing="none")[1].min() == -200
    assert Encoding.learn(frame, missing=-200)[0].transform(frame)[-1].tolist() == [5, 1]


def test_plain_arrays_pass_through():
    matrix = np.column_stack([np.arange(30.0), np.ones(30)])
    assert Encoding.learn(matrix)[1] is matrix
    for same in (torch.tensor(matrix, requires_grad=True), matrix.tolist(), pd.DataFrame(matrix), matrix.astype(int)):
        np.testing.assert_array_equal(Encoding.learn(same)[1], matrix)
    images = np.zeros((5, 1, 4, 4), np.uint8)
    encoding, x = Encoding.learn(images)
    assert x is images
    with pytest.raises(ValueError, match="images of shape"):
        encoding.transform(images[:, 0])


def test_arrays_with_gaps_words_and_options():
    assert Encoding.learn([[1, 5], [np.nan, 6], [3, 7]])[1].tolist() == [[1, 0, 5], [2, 1, 6], [3, 0, 7]]
    encoding, x = Encoding.learn([[1.5, "a"], [None, "b"], [2.5, "a"]])
    assert x.tolist() == [[1.5, 0, 1], [2, 1, 0], [2.5, 0, 1]]
    assert encoding.transform([[7, "b"]]).tolist() == [[7, 0, 0]]
    encoding, x = Encoding.learn(np.array([[4, 1], [5, 2], [7, 3]]), categorical=[1])
    np.testing.assert_array_equal(x[:, 1:], np.eye(3))
    np.testing.assert_array_equal(encoding.transform(np.array([[5.0, 2.0]])), x[[1]])


@pytest.mark.parametrize(
    ("X", "y", "cause"), [([1.0, 2.0], None, "2D"), ([[1.0], [np.inf]], None, "infinity"), ([[1.0]], [1, 2], "y has 2")]
)
def test_bad_arrays(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        Encoding.learn(X, y)


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "mixed": pd.Series([1, "2.5", None], dtype=object),
            "nullable": pd.array([1, None, 3], "Int64"),
            "grade": pd.Categorical([1, 2, 3]),
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            "zoned": pd.date_range("2020-01-01", periods=3, tz="Asia/Kolkata"),
            "wait": pd.to_timedelta([1, 2, 4], "min"),
        }
    )
    table = as_table(frame)
    assert list(table.kinds.values()) == ["number", "number", "category", "date", "date", "number"]
    np.testing.assert_array_equal(as_numbers(table[["mixed", "wait"]]), [[1, 60], [2.5, 120], [np.nan, 240]])
    assert table["zoned"].moments()[0].tolist() == [18261, 18.5 * 3600]


def test_targets_and_groups():
    series = pd.Series([1, 2], name="price")
    assert (as_numbers(series).shape, as_numbers(series.to_frame()).shape) == ((2,), (2, 1))
    names = [column_names(y) for y in (series, pl.from_pandas(series), series.rename(None), [1, 2], pa.array([1]))]
    assert names == [["price"], ["price"], None, None, None]
    assert pd.factorize(as_keys(["z", "a", "z", None]))[0].tolist() == [0, 1, 0, 2]
    assert pd.factorize(as_keys(np.array([2**60, 2**60 + 1, 2**60])))[0].tolist() == [0, 1, 0]
    assert as_keys(["a", "z"])[1] == as_keys(["z"])[0]


def test_time_order():
    rng = np.random.default_rng(0)
    days, walk, shuffle = pd.date_range("2020-01-01", periods=120), rng.normal(size=120).cumsum(), rng.permutation(120)
    for times in ({"when": days}, {"year": days.year, "month": days.month, "day": days.day}):
        order = Timeline.find(pd.DataFrame(times).iloc[shuffle], walk[shuffle]).order
        np.testing.assert_array_equal(shuffle[order], np.arange(120))
    panel = pd.DataFrame({"when": np.tile(days, 3)})
    assert panel["when"][Timeline.find(panel, np.tile(walk, 3)).order].is_monotonic_increasing
    assert Timeline.find(pd.DataFrame({"when": days}), rng.normal(size=120)) is None
    assert Timeline.find(pd.DataFrame({"air time": shuffle}), walk[shuffle]) is None
    assert Timeline.find(np.arange(120.0)[:, None], walk) is None


def test_text_embedding_at_full_rank_gives_the_cosines_of_tfidf():
    texts = ["the cat sat", "a cat sat down", "stock prices fell", "цены упали", "prices rose"]
    vectors = TextEmbedding.learn(texts, 50).transform([*texts, "猫"])
    oracle = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True).fit_transform(texts)
    np.testing.assert_allclose(vectors[:5] @ vectors[:5].T, (oracle @ oracle.T).toarray(), atol=1e-5)


def test_written_csv_keeps_cells_and_disarms_formulas(read):
    file = io.StringIO()
    write_csv([read('=a,b\n007,"x,""y"""\n-1.50,=1+1\n+3,@sum\n-,-2+3\n')], file)
    assert file.getvalue() == '\'=a,b\n007,"x,""y"""\n-1.50,\'=1+1\n+3,\'@sum\n-,\'-2+3\n'


def test_binned_numbers_are_categories():
    values = np.append(np.random.default_rng(0).normal(size=99), np.nan)
    frame = pd.DataFrame({"bin": pd.cut(values, 3), "value": values})
    assert Encoding.learn(frame)[0].kinds == {"bin": "category", "value": "number"}
