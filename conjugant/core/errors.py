"""The library's errors. Each message gives the cause and the remedy."""


class DataError(ValueError):
    """An argument has the wrong shape, or a value that the model does not allow."""


class FileError(DataError, OSError):
    """A file cannot be written where it was asked for."""


class ForkError(DataError, RuntimeError):
    """JAX cannot run in this process, since it was forked from one that had used JAX."""


class ImproperPosteriorError(ValueError):
    """The quantity asked for does not exist under this prior and these data."""


class NotConjugateError(ValueError):
    """The program has no closed-form posterior that the library can prove."""
