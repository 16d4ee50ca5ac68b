"""Every report has the same interface."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import hullopt as ho

POINTS = np.array([[0.0, 0], [4, 0], [2, 3]])


def verify_karch(error):
    classifier = ho.KArchClassifier(4, random_state=0).fit(POINTS, [0, 0, 1])
    classifier.loo_bound_ += error
    return ho.verify_karch(classifier, POINTS, [0, 0, 1], [[1, 1]])


VERIFIERS = {
    "distances": lambda error: ho.verify_distances([1 + error], [[5, 0]], POINTS),
    "projection": lambda error: ho.verify_projection([error, 1 - error, 0], [5, 0], POINTS),
    "margin": lambda error: ho.verify_margin([0, 1], 1.5 + error, POINTS[2:], POINTS[:2]),
    "coreset": lambda error: ho.verify_coreset(POINTS - [0, error], POINTS),
    "karch": verify_karch,
    "hull": lambda error: ho.HullReport("Example", {"convexity": "fails" if error else None}),
}


@pytest.mark.parametrize("name", VERIFIERS)
@pytest.mark.parametrize("error", [0, 0.25])
def test_comparisons_determine_ok_and_assertion(name, error):
    report = pickle.loads(pickle.dumps(VERIFIERS[name](error)))
    for comparison in report.comparisons.values():
        assert comparison.errors.shape == comparison.tolerances.shape == (len(comparison.failed),)
        np.testing.assert_array_equal(comparison.failed, comparison.errors > comparison.tolerances)
    assert bool(report) is report.ok is (report.failed == []) is (error == 0)
    if error:
        with pytest.raises(AssertionError) as raised:
            report.assert_ok()
        assert str(raised.value) == str(report)
    else:
        report.assert_ok()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("distances", 0.25), ("projection", 1), ("margin", 0.25), ("coreset", 0.25), ("hull", 1)],
)
def test_summary_error_matches_known_answer(name, expected):
    assert VERIFIERS[name](0.25).summary_error == pytest.approx(expected)


def test_html_shows_user_text_literally():
    text = "<b>$x$ & y</b>"
    table = ElementTree.fromstring(ho.HullReport(text, {text: text})._repr_html_())
    assert list(table.itertext()) == [f"{text}: FAILED", text, text]
    assert "mathjax_ignore" in table.get("class")


def test_comparison_names_what_it_counts():
    assert str(ho.Comparison.from_errors([0, 0, 2], 1)) == "1 of 3 FAILED"
    assert str(ho.Comparison.from_errors([0, 0, 1], 1)) == "3 of 3 passed"


@pytest.mark.parametrize(
    ("verify", "attribute"), [(ho.verify_distances, "distance"), (ho.verify_projection, "weights")]
)
def test_projection_argument_error_names_the_attribute(verify, attribute):
    with pytest.raises(ho.InputError, match=f"pass its attribute {attribute}"):
        verify(ho.project([5, 0], POINTS), [5, 0], POINTS)
