"""Type aliases shared by the whole library."""

from collections.abc import Hashable
from typing import Any, Literal, TypeAlias

import numpy as np

#: A NumPy array or scalar. Inside a program it may also be a JAX array.
Array: TypeAlias = Any
#: The labels along one axis: classes, groups, column names.
Levels: TypeAlias = tuple[Hashable, ...]
#: What to do with a row that has a missing value.
Missing: TypeAlias = Literal["raise", "drop"]
Seed: TypeAlias = int | np.random.Generator | None
#: One array for each site of a program.
Sites: TypeAlias = dict[str, Array]
