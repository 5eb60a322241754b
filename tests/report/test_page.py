import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from kernwise.report import Report, Section
from kernwise.report.page import Picture
from kernwise.report.regression import Assessment

HOSTILE = "</title><script>console.error('ran')</script><img src=\"x.png\"> {{ 7*7 }} $x^$ 价格"


def assessment(target="price", noise=1.0):
    rng = np.random.default_rng(0)
    mean = 3 * rng.normal(size=400)
    y, std = mean + noise * rng.normal(size=400), np.ones(400)
    importances = {"<b>$a$ 价格": 2.0, "dust": 0.001}
    return Assessment(target, y, mean, std, mean - 1.96, mean + 1.96, 0.0, 3.0, True, importances, (target, mean))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    sections = [assessment(HOSTILE).section(), Section(HOSTILE, [HOSTILE], [[HOSTILE], [HOSTILE]])]
    Report(HOSTILE, HOSTILE, sections).write(path)
    return path


def browse(path):
    """Return the page as Chromium built it, its console messages, and the addresses that the page asked for."""
    if shutil.which("chromium") is None:
        pytest.skip("needs chromium")
    log = path.with_suffix(".json")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync enable-logging=stderr dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={path.parent / 'profile'}"]
    done = subprocess.run(
        [*command, f"--log-net-log={log}", path.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    events = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    # The browser's own requests have no initiator; those of a local file have the opaque origin.
    requests = [event["url"] for event in events if event.get("initiator") in ("null", "file://")]
    return done.stdout, re.findall(r"CONSOLE.*", done.stderr), requests


def test_page_opens_with_no_console_message_and_no_request(page):
    dom, console, requests = browse(page)
    assert (console, requests) == ([], [])
    assert "<script" not in re.sub(r'alt="[^"]*"', "", dom)
    assert dom.count("<figure") == 4
    assert html.unescape(re.search(r'<p class="finding">(.*)</p>', dom)[1]) == HOSTILE


def test_browser_check_sees_a_page_that_misbehaves(tmp_path):
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from threading import Thread

    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        Thread(target=server.serve_forever).start()
        address = f"http://127.0.0.1:{server.server_port}/x.png"
        (tmp_path / "bad.html").write_text(f"<script>console.error('ran')</script><img src='{address}'>")
        try:
            _, console, requests = browse(tmp_path / "bad.html")
        finally:
            server.shutdown()
    assert "ran" in console[0]
    assert address in requests


def test_names_stay_text_inside_the_plots(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page.read_text(encoding="utf-8"))
    elements = [element for image in images for element in ElementTree.fromstring(base64.b64decode(image)).iter()]
    assert "<b>$a$ 价格" in [element.text for element in elements]
    assert not [element for element in elements if element.tag.endswith("script")]


def test_finding_states_the_measured_figures():
    good = assessment()
    error, baseline = (np.sqrt(np.mean((good.y - guess) ** 2)) for guess in (good.mean, 0))
    assert f"of {error:.4g}, {1 - error / baseline:.0%} less than" in good.finding()
    assert "only" not in good.finding()
    assert "only" in assessment(noise=2).finding()
    assert good.baseline["nll"] == pytest.approx(-stats.norm.logpdf(good.y, 0, 3).mean())
    assert good.leading_columns() == ["<b>$a$ 价格"]


def test_dates_on_an_axis_are_short():
    days = np.datetime64("2005-03-03") + np.arange(33).astype("timedelta64[D]")
    url = Picture(lambda ax: ax.plot(days, np.arange(33)), "").data_url()
    labels = list(ElementTree.fromstring(base64.b64decode(url.split(",")[1])).itertext())
    assert "Apr" in labels
    assert "2005-04-01" not in labels
