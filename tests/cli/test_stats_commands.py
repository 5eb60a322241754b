import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.metrics import roc_auc_score


def batch(day, n=200):
    """One night's rows, the same each night but for four columns that tell the nights apart."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "order_id": rng.permutation(n) + 1000 * day,
            "invoice": 5000 * day + 2 * np.arange(n),
            "created": np.datetime64("2024-03-01")
            + np.timedelta64(day, "D")
            + rng.integers(86400, size=n).astype("m8[s]"),
            "batch_id": f"night-{day}",
            "response_time": rng.gamma(3, size=n).round(2),
            "<b>town</b>": rng.choice(["Lyon", "Nice", "$Pau$"], n),
            "price": rng.normal(50, 5, n).round(2),
        }
    )


def write(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


def test_compare_leaves_out_what_only_tells_the_batches_apart(kernwise):
    write(a=batch(1), b=batch(2))
    outcome = kernwise("compare", "a.csv", "b.csv", "--json", "--fail-above", 0.01)
    result = json.loads(outcome.out)
    assert list(result["left_out"]) == ["order_id", "invoice", "created", "batch_id"]
    assert "Left out created (tells the time)" in outcome.err
    assert result["pvalue"] > 0.05
    assert result["verdict"].startswith("No evidence that a.csv and b.csv differ")
    quiet = kernwise("compare", "a.csv", "b.csv", "--quiet")
    assert quiet.out == quiet.err == ""
    assert "most of all in created" in kernwise("compare", "a.csv", "b.csv", "--features", "price,created").out


def test_compare_fails_on_drift_with_a_status_of_its_own(kernwise):
    write(a=batch(1), b=batch(2).eval("response_time = response_time + 100").assign(extra=1))
    assert "only the second has 'extra'" in kernwise("compare", "a.csv", "b.csv", "--fail-above", 0.2, status=1).err
    drifted = kernwise("compare", "a.csv", "b.csv", "--drop", "extra", "--fail-above", 0.2, "--quiet", status=3)
    assert "most of all in response_time. The difference is large" in drifted.out


def test_compare_reports_where_and_keeps_text_as_text(kernwise, tmp_path):
    changed = batch(2).eval("price = price + 4")
    changed.loc[::2, "<b>town</b>"] = None
    write(a=batch(1), b=changed.sample(frac=1, random_state=0))
    out = kernwise("compare", "a.csv", "b.csv", "--report", "r.html", "--fail-above", 0.9).out
    assert "missing: 0.0% → 50.0%" in out
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;town" in page
    assert "least like the other file" in page


def test_compare_takes_images(kernwise):
    images = np.random.default_rng(0).normal(size=(2, 40, 6, 6))
    np.save("a.npy", images[0])
    np.save("b.npy", images[1] + 1)
    assert json.loads(kernwise("compare", "a.npy", "b.npy", "--json", "--report", "r.html").out)["at_floor"]


def test_depend_finds_a_link_and_explains_it_away(kernwise, tmp_path):
    z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    write(t=pd.DataFrame({"ice": z + a / 2, "burns": z**2 + b / 2, "sun": z}))
    command = "depend", "t.csv", "--x", "ice", "--y", "burns"
    assert kernwise(*command, "--report", "r.html").out.startswith("ice and burns are dependent (p ≤ 0.001)")
    assert "<img" in (tmp_path / "r.html").read_text(encoding="utf-8")
    result = json.loads(kernwise(*command, "--given", "sun", "--json").out)
    assert result["pvalue"] > 0.05
    assert result["verdict"].startswith("No evidence that ice and burns are dependent given sun")


def test_depend_tells_a_sorted_table_from_a_series(kernwise):
    noise = np.random.default_rng(0).normal(size=(3, 400))
    a, b = signal.lfilter([1], [1, -0.9], noise[:2])
    write(
        sorted=pd.DataFrame({"a": noise[0] + noise[2], "b": noise[1] + noise[2], "key": noise[2]}).sort_values("key"),
        series=pd.DataFrame({"a": a, "b": b, "odometer": np.abs(noise[2]).cumsum()}),
    )
    command = "--x", "a", "--y", "b", "--json"
    assert not json.loads(kernwise("depend", "sorted.csv", *command).out)["serial"]
    outcome = kernwise("depend", "series.csv", *command)
    assert json.loads(outcome.out)["serial"]
    assert "--no-serial overrules" in outcome.err
    assert not json.loads(kernwise("depend", "series.csv", *command, "--no-serial").out)["serial"]


def test_depend_keeps_its_power_in_a_table_sorted_into_groups(kernwise):
    noise, group = np.random.default_rng(0).normal(size=(2, 300)), np.arange(300) // 100
    a, b = noise + 3.0 * np.array([[0, 1, 1], [0, 1, 0]])[:, group] + np.arange(300) % 2 * 2
    write(t=pd.DataFrame({"a": a, "b": b, "species": np.array(["u", "w", "v"])[group]}))
    result = json.loads(kernwise("depend", "t.csv", "--x", "a", "--y", "b", "--json").out)
    assert "shuffled blocks" in result["method"]
    assert result["at_floor"]


def test_pairs_scores_each_line_and_counts_the_mismatches(kernwise, tmp_path):
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("abdegiklmnorstu"), (40, 5))]
    sentences = np.random.default_rng(1).integers(40, size=(400, 5))
    first = [" ".join(words[word] for word in sentence) for sentence in sentences]
    second = ["".join(chr(0x4E00 + word) for word in sentence) for sentence in sentences]
    second[:100], first[0], first[1] = second[99::-1], "", 'a "quote, and a \u2028 separator'
    (tmp_path / "a.txt").write_bytes("\r\n".join(first).encode("utf-16"))
    (tmp_path / "b.txt").write_text("\n".join(second) + "\n\n", encoding="utf-8")
    scores = np.array(kernwise("pairs", "a.txt", "b.txt", "--report", "r.html").out.split(), float)
    assert roc_auc_score(np.arange(400) >= 100, scores) > 0.97
    write(both=pd.DataFrame({"left": first, "right": second}))
    result = json.loads(kernwise("pairs", "both.csv", "--x", "left", "--y", "right", "--json").out)
    assert result["scores"] == pytest.approx(scores, rel=1e-4)
    assert result["mismatched"] == pytest.approx(0.25, abs=0.08)


def test_pairs_refuses_a_file_that_is_one_line_short(kernwise, tmp_path):
    (tmp_path / "a.txt").write_text("word\n" * 9)
    (tmp_path / "b.txt").write_text("word\n" * 8)
    assert "a.txt has 9 and b.txt has 8" in kernwise("pairs", "a.txt", "b.txt", status=1).err


def test_pairs_says_so_if_nothing_is_paired(kernwise):
    for name, values in zip(("a.txt", "b.txt"), np.random.default_rng(0).normal(size=(2, 300, 2)), strict=True):
        np.savetxt(name, values)
    assert "little better than random" in kernwise("pairs", "a.txt", "b.txt").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare a.csv few.csv", "few.csv has too few rows: 3"),
        ("compare a.csv a.csv --fail-above 5", "--fail-above is an effect size"),
        ("compare a.csv a.csv --report a.csv", "also reads"),
        ("depend a.csv --x price --y price", "more than one of"),
        ("depend a.csv --x prize --y invoice", "Did you mean 'price'"),
        ("pairs a.csv few.csv", "a.csv has 200 and few.csv has 3"),
        ("pairs a.csv", "give two files"),
    ],
)
def test_bad_input_names_the_cause(kernwise, arguments, message):
    write(a=batch(1), few=batch(2, n=3))
    assert message in kernwise(*arguments.split(), status=1).err
