"""Options, rcParams, legends and aspects."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import style
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import hullopt as ho
from hullopt.plot.text import escape_text
from tests.plot.inspection import find_artists, get_legend_labels, is_within_limits

U, V = np.random.default_rng(0).uniform(size=(2, 30, 2)) + np.array([[[0, 0]], [[1.5, 0.3]]])
WINE = load_wine().data[:, [0, 12]]


def get_point_colors(ax):
    return [line.get_color() for line in find_artists(ax, "points")]


def test_keywords_reach_their_roles(ax):
    ho.plot.closest_pair(
        U, V, ax=ax, lw=3, ms=2, plane_kw={"ls": "--"}, support_rows_kw={"visible": False}
    )
    assert [patch.get_linewidth() for patch in find_artists(ax, "hull")] == [3, 3]
    assert [line.get_markersize() for line in find_artists(ax, "points")] == [2, 2]
    assert find_artists(ax, "plane")[0].get_linestyle() == "--"
    assert "support rows" not in get_legend_labels(ax)


def test_default_colors_are_okabe_ito(ax):
    assert get_point_colors(ho.plot.closest_pair(U, V, ax=ax)) == ["#0072b2", "#d55e00"]


def test_colors_follow_mapping_axes_cycle_and_rcparams(ax):
    ax.set_prop_cycle(color=["tab:red", "tab:blue"])
    assert get_point_colors(ho.plot.closest_pair(U, V, ax=ax)) == ["tab:red", "tab:blue"]
    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color=["teal", "gold"])}):
        assert get_point_colors(ho.plot.closest_pair(U, V)) == ["teal", "gold"]
        assert get_point_colors(ho.plot.closest_pair(U, V, colors={"V": "k"})) == ["teal", "k"]


def test_dark_background_gets_light_lines():
    with style.context("dark_background"):
        ax = ho.plot.closest_pair(U, V)
    for role in ("pair", "plane", "support-rows"):
        assert same_color(find_artists(ax, role)[0].get_color(), "white")
    assert same_color(find_artists(ax, "points")[0].get_markeredgecolor(), "black")


def test_sizes_scale_with_rcparams():
    def measure_sizes(ax):
        sizes = [(line.get_markersize(), line.get_linewidth()) for line in ax.lines]
        return np.r_[np.ravel(sizes), [patch.get_linewidth() for patch in ax.patches]]

    default_sizes = measure_sizes(ho.plot.closest_pair(U, V))
    with mpl.rc_context({"lines.markersize": 3, "lines.linewidth": 0.75, "legend.fontsize": 13}):
        ax = ho.plot.closest_pair(U, V)
    assert measure_sizes(ax) == pytest.approx(default_sizes / 2)
    assert ax.get_legend().get_texts()[0].get_fontsize() == 13


def test_legend_covers_no_point(ax):
    ho.plot.closest_pair(U, V * [100, 1.2], ax=ax).figure.draw_without_rendering()
    points = ax.transData.transform(np.vstack([U, V * [100, 1.2]]))
    assert ax.get_legend().get_window_extent().count_contains(points) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"title": "a"}, r"set\(title=...\) on the returned Axes"),
        ({"figsize": (3, 3)}, "plt.subplots"),
        ({"points_kw": {"s": 3}}, "properties of matplotlib's Line2D"),
    ],
)
def test_invalid_keyword_error_names_the_remedy(options, message):
    with pytest.raises(ho.InputError, match=message):
        ho.plot.hull(U, **options)


def test_outside_legend_is_shared_by_all_panels():
    figure = Figure((7, 2.3), layout="constrained")
    for ax, label in zip(figure.subplots(1, 3), "aba", strict=True):
        ho.plot.hull(U, ax=ax, label=label, legend="outside lower center")
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.get_texts()] == ["a", "b"]
    assert not any(legend.get_window_extent().overlaps(ax.bbox) for ax in figure.axes)


def test_nested_hulls_draw_their_points_once(ax):
    for factor in (1, 2, 3):
        ho.plot.hull(U, ho.Flexible(factor), ax=ax, label=factor)
    assert len(find_artists(ax, "points")) == 1
    assert len({patch.get_linestyle() for patch in ax.patches}) == 3
    assert get_legend_labels(ax) == ["1", "2", "3"]


def test_twinned_axes_share_a_legend_and_crop_nothing(ax):
    ho.plot.hull(U, ax=ax, label="left")
    twin = ho.plot.hull(V * [1, 5], ax=ax.twinx(), label="right")
    ax.figure.draw_without_rendering()
    assert (ax.get_legend(), get_legend_labels(twin)) == (None, ["left", "right"])
    assert get_point_colors(ax) != get_point_colors(twin)
    assert is_within_limits(ax, U)
    assert is_within_limits(twin, V * [1, 5])


def test_aspect_is_equal_only_where_legible(ax):
    assert ho.plot.hull(U).get_aspect() == 1
    assert ho.plot.hull(WINE, aspect="equal").get_aspect() == 1
    assert ho.plot.hull(WINE, ax=ax).get_aspect() == "auto"
    assert np.ptp(ax.get_xlim()) < 1.2 * np.ptp(WINE[:, 0])


@pytest.mark.parametrize("aspect", ["auto", 2])
def test_explicit_aspect_persists_across_calls(aspect, ax):
    ho.plot.hull(U, ax=ax, aspect=aspect)
    assert ho.plot.hull(V, ax=ax).get_aspect() == aspect


def test_data_labels_are_escaped_for_mathtext_and_tex():
    assert [escape_text(text) for text in ("$5", "$5 to $9")] == ["$5", r"\$5 to \$9"]
    with mpl.rc_context({"text.usetex": True}):
        assert escape_text("a_b^2 %") == r"a\_b\textasciicircum{}2 \%"
