import base64
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.plots.tables import number

NAMES = ["<b>bold</b> & $x$", '"><img src=x>']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts += [text.strip()] if text.strip() else []

    def after(self, label, count):
        start = self.texts.index(label) + 1
        return [float(cell) for cell in self.texts[start : start + count]]


@pytest.fixture(scope="module")
def report():
    post = cj.exact(cj.Coin(), [2, 2], trials=10, by=NAMES)
    return cj.agreement(post, {"theta": np.random.default_rng(0).beta(4, 9, (4, 500, 2))})


def test_a_posterior_is_a_table_of_its_exact_figures():
    page, beta = Page(cj.exact(cj.Coin(), 2, trials=10)._repr_html_()), stats.beta(3, 9)
    expected = [beta.mean(), beta.std(), *beta.interval(0.95)]
    assert page.after("theta", 4) == pytest.approx(expected, abs=5e-4)


def test_a_report_sets_the_draws_and_their_diagnostics_beside_the_exact_figures(report):
    page, label = Page(report._repr_html_()), f"theta[{NAMES[0]}]"
    columns = ["exact_mean", "exact_sd", "exact_low", "exact_high", "mean", "sd"]
    columns += ["eti95_lb", "eti95_ub", "ess_bulk", "r_hat"]
    expected = report.summary().loc[label, columns]
    assert page.after(label, 10) == pytest.approx(list(expected), rel=1e-3, abs=5e-4)
    assert page.texts[0] == "disagree"


def test_a_long_table_is_cut_short_and_says_so():
    page = Page(cj.exact(cj.Coin(), np.ones(500), by=np.arange(500))._repr_html_())
    assert page.tags.count("tr") == 21
    assert "20 of 500" in page.texts[-1]


def test_an_improper_posterior_shows_its_remedy():
    assert "Add data" in cj.exact(cj.LinearRegression(), [1], [1])._repr_html_()


def test_a_model_shows_every_setting():
    assert Page(cj.Coin(beta=2)._repr_html_()).texts == ["Coin", "alpha", "1.0", "beta", "2.0"]


def test_names_stay_text_in_jupyter(report):
    for shown in (report, report.posterior, cj.NaiveBayes(classes=NAMES)):
        page = Page(shown._repr_html_())
        assert not {"b", "img"} & set(page.tags)
        assert NAMES[0] in "".join(page.texts)


def test_the_page_is_self_contained_and_names_stay_text(report, tmp_path):
    report.to_html(tmp_path / "out.html")
    page = Page((tmp_path / "out.html").read_text("utf-8"))
    assert not {"b", "script"} & set(page.tags)
    assert {"disagree", report.reason, *(f"theta[{name}]" for name in NAMES)} <= set(page.texts)
    assert all(link.startswith("data:") for link in page.links)
    pictures = [link.partition("base64,")[2] for link in page.links if "image/png" in link]
    assert [base64.b64decode(picture)[:4] for picture in pictures] == [b"\x89PNG"] * 2


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (2, 3)])
def test_a_report_on_a_stuck_or_tiny_run_still_shows(shape):
    report = cj.agreement(cj.exact(cj.Coin(), 2, trials=10), {"theta": np.full(shape, 0.2)})
    assert Page(report._repr_html_()).texts[0] == "inconclusive"
    assert report.plot().get_suptitle().startswith("inconclusive")


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (1e8 + 1.8462, 0.555, "100000001.846"),
        (13133.4, 1227, "13133"),
        (-1e-5, 2, "0.00"),
        (1.23456e-12, 1e-14, "1.2346e-12"),
        (2.5, 0, "2.5"),
        (np.inf, 1, "inf"),
    ],
)
def test_a_number_has_the_digits_that_its_spread_supports(value, spread, text):
    assert number(value, spread) == text
