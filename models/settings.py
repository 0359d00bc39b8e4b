"""The base of models and priors: immutable, checked, and compared by value."""

import html
import inspect
from dataclasses import MISSING, dataclass, fields

import numpy as np

from conjugant.core.arguments import listing, require
from conjugant.core.errors import DataError
from conjugant.reading.arrays import floats
from conjugant.reading.frames import index_of


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """A frozen record of hyperparameters."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and not self._differences(other)

    def _differences(self, other: object) -> list[str]:
        """The names of the settings in which another of this class differs."""
        names = (f.name for f in fields(self))
        return [name for name in names if not _same(getattr(self, name), getattr(other, name))]

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        shown = (
            f"{f.name}={_brief(getattr(self, f.name))}"
            for f in fields(self)
            if f.default is MISSING or not _same(getattr(self, f.name), f.default)
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        """Every setting, defaults included, as a table for Jupyter."""
        rows = "".join(
            f"<tr><th>{f.name}</th><td>{html.escape(_brief(getattr(self, f.name)))}</td></tr>"
            for f in fields(self)
        )
        head = f'<thead><tr><th colspan="2">{type(self).__name__}</th></tr></thead>'
        return f'<table class="tex2jax_ignore mathjax_ignore">{head}<tbody>{rows}</tbody></table>'

    def _set(self, name: str, value: object) -> None:
        """Store the cleaned value of a field. For ``__post_init__`` alone."""
        object.__setattr__(self, name, value)

    def _real(
        self, name: str, *, positive: bool = False, infinite: bool = False, ndim: int = 0
    ) -> None:
        """Check a field, and store it as a float or as a read-only array of up to ``ndim`` axes."""
        index = index_of(getattr(self, name))
        if index is not None and list(index) != list(range(len(index))):
            raise DataError(
                f"{name} is labelled {listing(list(index))}, but its entries go by position: "
                "put them in the order of the model's, and pass .to_numpy()."
            )
        value = floats(getattr(self, name), name).copy()
        if value.ndim > ndim:
            wanted = f"have at most {ndim} axes" if ndim else "be one number"
            raise DataError(f"{name} has shape {value.shape}: it must {wanted}.")
        require(~np.isnan(value) if infinite else np.isfinite(value), value, name, "be finite")
        if positive:
            require(value > 0, value, name, "be positive")
        value.flags.writeable = False
        self._set(name, value if value.ndim else float(value))

    def _flag(self, name: str) -> None:
        """Check a field that is true or false."""
        value = getattr(self, name)
        if not isinstance(value, bool | np.bool_):
            raise DataError(f"{name} is {value!r}: it must be True or False.")
        self._set(name, bool(value))


def _same(a: object, b: object) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.array_equal(np.asarray(a), np.asarray(b))
    return bool(a == b)


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= 6 else f"<array of shape {value.shape}>"
    if isinstance(value, tuple | dict) and len(value) > 12:
        return f"<{len(value)} items>"
    if inspect.isfunction(value):
        return value.__name__
    return repr(value)
