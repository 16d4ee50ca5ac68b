"""Array references without reference counts, for compiled code that takes many views."""

from collections.abc import Callable, Iterator
from typing import Any

from numba import types
from numba.extending import intrinsic, overload


def borrow[Value](value: Value) -> Value:
    """Return the arrays in `value`, a nested tuple, as references that do not own their memory.

    Numba updates an atomic counter for each view or tuple that it passes on, which is half of the
    time of a small solve. Use this only on arguments of a call from Python, which outlive the call.
    """
    return value


@overload(borrow, strict=False)
def _select_borrow(value: Any) -> Callable[[Any], Any]:
    return lambda value: _clear_owners(value)


@intrinsic
def _clear_owners(typing_context: Any, value_type: Any) -> tuple[Any, Callable[..., Any]]:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        for path, array_type in _find_arrays(value_type, []):
            model = context.data_model_manager[array_type]
            null = context.get_constant_null(model.get_type("meminfo"))
            value = builder.insert_value(value, null, [*path, model.get_field_position("meminfo")])
        return value

    return value_type(value_type), generate_code


def _find_arrays(value_type: Any, path: list[int]) -> Iterator[tuple[list[int], Any]]:
    if isinstance(value_type, types.Array):
        yield path, value_type
    elif isinstance(value_type, types.BaseTuple):
        for index, member_type in enumerate(value_type.types):
            yield from _find_arrays(member_type, [*path, index])
