"""Figures of hulls, classifiers and reports, one call each.

Every function draws on ``ax``, or on a new figure, and returns the Axes. None calls ``show`` or
changes matplotlib's settings. Sizes and colors follow ``rcParams``. All take these options, which
:doc:`/figures` demonstrates:

``legend`` : bool, str or dict
    False for none, a ``loc``, or the keywords of ``Axes.legend``. A ``loc`` that starts with
    ``"outside"`` creates one legend for all the axes of the figure.
``show_points`` : bool
    Whether to draw the data rows and the marks on them, or the markers of a curve.
``colors`` : color, sequence of colors, or mapping of labels to colors
    The colors of the sets, classes or curves.
``aspect`` : "equal", "auto" or float
    By default, geometry has equal aspect unless one axis spans over 10 times another.
``**kwargs``
    matplotlib properties of the main artists, such as ``linewidth`` or ``alpha``. A dict named
    ``<role>_kw``, such as ``points_kw``, styles the artists of another role.

Each function lists its roles. An artist's ``gid`` is its role and an index over the figure, as in
``"hull-0"``, and is also its id in an SVG file.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
