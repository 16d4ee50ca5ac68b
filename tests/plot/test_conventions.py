"""The conventions that every figure follows."""

import io
import pickle
from functools import partial
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from sklearn.datasets import make_blobs

import hullopt as ho
from tests.plot.inspection import find_artists, get_legend_labels

X, y = make_blobs(20, centers=[[0, 0], [7, 3]], random_state=0)
U, V = X[y == 0], X[y == 1]
FOUR_COLUMNS = np.random.default_rng(0).normal(size=(20, 4))
for array in (X, y, U, V, FOUR_COLUMNS):
    array.flags.writeable = False


MAIN_ROLES = {
    "closest_pair": "hull",
    "convergence": "curve",
    "decision_regions": "region",
    "hull": "hull",
    "model_selection": "curve",
    "polyhedra": "polyhedron",
    "projection": "hull",
    "separation_3d": "faces",
    "support_function": "support",
    "verification": "points",
    "verification_gap": "curve",
}


@pytest.fixture(scope="module")
def calls():
    search = ho.KArchSearch([2, 8], 1, random_state=0).fit(X, y)
    report = ho.verify_karch(search.best_estimator_, X, y, X[:2] + 1)
    return {
        "hull": (U[:2], ho.Affine()),
        "closest_pair": (U, V),
        "separation_3d": (FOUR_COLUMNS[:, :3], FOUR_COLUMNS[:, 1:] + 5),
        "projection": (V, U),
        "support_function": (U,),
        "polyhedra": (search, X, y),
        "decision_regions": (search, X, y),
        "model_selection": (search,),
        "verification": (report,),
        "verification_gap": ([report],),
        "convergence": ({2: report, 8: report},),
    }


def assert_legend_is_inside_axes(ax):
    assert all(
        ax.bbox.contains(*corner) for corner in ax.get_legend().get_window_extent().corners()
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ho.plot.__all__)
def test_figure_saves_without_side_effects(name, calls, monkeypatch):
    other_axes = plt.figure().add_subplot()
    parameters = mpl.rcParams.copy()
    monkeypatch.setattr(plt, "show", partial(pytest.fail, "show was called"))
    ax = getattr(ho.plot, name)(*calls[name])
    files = {kind: io.BytesIO() for kind in ("pdf", "svg", "png")}
    for kind, file in files.items():
        ax.figure.savefig(file, format=kind)
    ids = [node.get("id") for node in ElementTree.fromstring(files["svg"].getvalue()).iter()]
    ids = list(filter(None, ids))
    assert len(ids) == len(set(ids))
    if ax.get_legend():
        assert_legend_is_inside_axes(ax)
    assert mpl.rcParams.copy() == parameters
    assert not other_axes.has_data()


@pytest.mark.parametrize("name", ho.plot.__all__)
def test_options_apply_to_given_axes_without_pyplot(name, calls):
    ax = Figure().subfigures(2)[1].add_subplot(projection="3d" if name == "separation_3d" else None)
    options = {"legend": False, "colors": ["red", "blue"], "aspect": "auto", "alpha": 0.7}
    assert getattr(ho.plot, name)(*calls[name], ax=ax, **options) is ax
    artist = find_artists(ax, MAIN_ROLES[name])[0]
    color = artist.get_color() if isinstance(artist, Line2D) else artist.get_facecolor()
    assert to_rgba_array(color)[0, :3].tolist() == [1, 0, 0]
    assert (artist.get_alpha(), ax.get_legend(), ax.get_aspect()) == (0.7, None, "auto")
    assert not plt.get_fignums()


@pytest.mark.parametrize("name", ho.plot.__all__)
def test_show_points_false_removes_markers_and_keeps_series_entries(name, calls):
    def count_markers(ax):
        return sum(
            len(line.get_xdata()) for line in ax.lines if line.get_marker().lower() != "none"
        )

    shown, hidden = (getattr(ho.plot, name)(*calls[name], show_points=s) for s in (True, False))
    assert count_markers(hidden) < count_markers(shown)
    if shown.get_legend() and name != "verification":
        assert get_legend_labels(hidden)[:2] == get_legend_labels(shown)[:2]


@pytest.mark.parametrize("layout", [None, "constrained", "tight"])
def test_legends_stay_inside_their_panels(layout):
    figure = Figure((8, 7), layout=layout)
    for ax in figure.subplots(2, 2, sharex=True, sharey=True).flat:
        ho.plot.closest_pair(U, V, ax=ax).set(title="added later", xlabel="and this")
    figure.draw_without_rendering()
    for ax in figure.axes:
        assert_legend_is_inside_axes(ax)


def test_explicit_labels_render_as_math_beside_user_entries(ax):
    ax.plot([0, 1], label="$x^2$")
    ax.legend([*ax.lines, Patch()], ["$x^2$", "proxy"], title="title")
    ho.plot.hull(U, ax=ax, label=r"$\lambda=2$")
    ho.plot.hull(V, ax=ax, label="V")
    assert get_legend_labels(ax) == [r"$\lambda=2$", "V", "$x^2$", "proxy"]
    assert all(text.get_parse_math() for text in ax.get_legend().get_texts())
    assert ax.get_legend().get_title().get_text() == "title"


def test_unpickled_unbounded_hull_follows_limits():
    ax = pickle.loads(pickle.dumps(ho.plot.closest_pair(U[:2], U[:2] + 1, ho.Affine())))
    ax.set(xlim=(-99, 99), ylim=(-99, 99))
    ax.figure.draw_without_rendering()
    ends = ax.patches[0].get_xy()
    assert (np.abs(ends).max(axis=1) > 99).all()
    assert ho.distance(ends, U[:2], ho.Affine()).max() < 1e-10


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "message"),
    [
        ("hull", (FOUR_COLUMNS,), {}, r"PCA\(2\)"),
        ("hull", (FOUR_COLUMNS[:, :3],), {"ax": Figure().add_subplot()}, "columns="),
        ("hull", (FOUR_COLUMNS,), {"columns": [0, 4]}, "columns holds 4"),
        ("hull", (FOUR_COLUMNS,), {"columns": [1, -3]}, "different columns"),
        ("hull", (FOUR_COLUMNS,), {"directions": np.ones((2, 4))}, "independent"),
        ("hull", (U,), {"columns": [0, 1], "directions": np.eye(2)}, "not both"),
        ("hull", (U,), {"colors": ["red", "bluish"]}, "colors must"),
        ("hull", (U,), {"legend": "top"}, "legend must"),
        ("hull", (U,), {"aspect": 0}, "aspect must"),
        ("hull", (U,), {"show_points": "no"}, "show_points must"),
        ("hull", (U,), {"thickness": 2}, "thickness=2"),
        ("hull", (U,), {"points_kw": {"alpha": 7}}, "points_kw"),
        ("support_function", (FOUR_COLUMNS[:, :3],), {}, "2-D view"),
        ("hull", (FOUR_COLUMNS[:, :1],), {}, "column of zeros"),
        ("support_function", (FOUR_COLUMNS,), {}, r"PCA\(2\)"),
        ("decision_regions", (ho.SVDD(), FOUR_COLUMNS), {}, r"PCA\(2\)"),
        ("separation_3d", (FOUR_COLUMNS,), {}, r"PCA\(3\)"),
        (
            "separation_3d",
            (FOUR_COLUMNS[:, :3],),
            {"ax": Figure().add_subplot()},
            "projection='3d'",
        ),
        ("hull", (U,), {"ax": Figure().subplots(2)}, "one matplotlib Axes"),
        ("hull", (U,), {"color": "bluish"}, "color"),
        ("hull", (U, "convex"), {}, "Hull instance"),
        ("closest_pair", (U, V), {"labels": "UV"}, "two sets"),
        ("polyhedra", (ho.SVDD(), X, y), {}, "decision_regions"),
        ("model_selection", (ho.SVDD(),), {}, "KArchSearch"),
        ("verification", (X,), {}, "verify_distances"),
        ("convergence", ([],), {}, "map each budget"),
        ("verification_gap", ([],), {}, "verify_karch"),
    ],
)
def test_invalid_input_raises_before_opening_figure(name, arguments, keywords, message):
    with pytest.raises(ho.InputError, match=message):
        getattr(ho.plot, name)(*arguments, **keywords)
    assert not plt.get_fignums()


@pytest.mark.parametrize("scales", [(1, 1), (1, 0.55), (1, 0.7), (0.1, 1)])
def test_new_figure_contains_all_text(scales):
    ax = ho.plot.hull(FOUR_COLUMNS[:, :2] * scales, label="hull")
    ax.set(title="title", xlabel="x", ylabel="y")
    ax.figure.draw_without_rendering()
    assert_legend_is_inside_axes(ax)
    assert all(ax.figure.bbox.contains(*corner) for corner in ax.get_tightbbox().corners())
