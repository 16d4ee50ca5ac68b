"""Setting the nested parameters of an estimator's hull."""

from typing import Any, Self

from hullopt.errors import InputError
from hullopt.hulls import Hull


class HullMixin:
    """Raises a clear error if a parameter such as ``hull__factor`` is set on a default hull."""

    hull: Any

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including the hull's as ``hull__name``, and return the estimator."""
        hull = params.get("hull", self.hull)
        nested_names = [name for name in params if name.startswith("hull__")]
        if nested_names and not isinstance(hull, Hull):
            raise InputError(
                f"{nested_names[0]} cannot be set while hull={hull!r}. Pass a single hull that "
                "has this parameter, such as hull=hullopt.Flexible() for hull__factor."
            )
        return super().set_params(**params)  # type: ignore[misc]
