"""The names of types that the whole library shares."""

from collections.abc import Callable, Hashable, Iterable
from types import EllipsisType
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import jax
    from scipy import sparse

    #: A matrix that may be sparse.
    Matrix: TypeAlias = np.ndarray | sparse.csr_array
    #: An array inside a NumPyro program, where JAX may be tracing it.
    Tensor: TypeAlias = np.ndarray | jax.Array
else:  # JAX and SciPy's sparse matrices load only when they are used
    Matrix = Tensor = np.ndarray

Array: TypeAlias = np.ndarray
#: One number, or an array of them.
Numbers: TypeAlias = np.ndarray | float
#: What may stand between the brackets of an array.
Index: TypeAlias = tuple[np.ndarray | int | slice | EllipsisType, ...]
#: Data as a user holds them: a number, a list, an array, a column or a frame. Readers check them.
Data: TypeAlias = object
#: The labels along one axis: classes, groups, column names.
Levels: TypeAlias = tuple[Hashable, ...]
#: What to do with a row that has a missing value.
Missing: TypeAlias = Literal["raise", "drop"]
#: A user's function from a document to its tokens.
Tokenizer: TypeAlias = Callable[..., Iterable[str]]
Seed: TypeAlias = int | np.random.Generator | None
#: One array for each site of a program.
Sites: TypeAlias = dict[str, Array]
