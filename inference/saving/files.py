"""Posteriors in files. ``docs/saving.md`` specifies the format."""

import json
import os
import secrets
import stat
import zipfile
from pathlib import Path

import numpy as np

from conjugant.core.errors import DataError, FileError
from conjugant.core.types import Array
from conjugant.inference.posterior import Posterior, posterior_type
from conjugant.inference.saving.format_1 import upgrade
from conjugant.inference.saving.records import decode, encode
from conjugant.models.base import Model, Names

FORMAT, VERSION = "conjugant posterior", 2
MANIFEST = "manifest.json"


def save(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    """Write beside ``path`` and then rename, so that ``path`` is never half written."""
    arrays: list[Array] = []
    contents = {"model": encode(posterior.model, arrays), "stats": encode(posterior.stats, arrays)}
    contents["names"] = posterior.names._asdict()
    manifest = json.dumps({"format": FORMAT, "version": VERSION, **contents}, allow_nan=False)
    try:
        _write(Path(os.path.realpath(path)), manifest, arrays)
    except OSError as error:
        raise FileError(
            f"{os.fspath(path)} cannot be written: {error.strerror or error}. "
            "Save to another path, in a folder that exists."
        ) from None


def _permissions(target: Path) -> int | None:
    """Those of the file to be replaced, if there is one. A rename would ignore them."""
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError("it is not a regular file")
    if not mode & 0o222 or not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    return stat.S_IMODE(mode)


def _write(target: Path, manifest: str, arrays: list[Array]) -> None:
    permissions = _permissions(target)
    partial = target.with_name(f".conjugant-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            if permissions is not None:
                partial.chmod(permissions)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(MANIFEST), manifest)
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Posterior:
    """Read a posterior that ``post.save`` wrote. No code in the file is run.

    Raises
    ------
    DataError
        If the file is cut short, damaged, of another kind, or from a newer version.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except DataError as error:
            raise DataError(f"{os.fspath(path)} cannot be loaded. {error}") from None
        except Exception as error:  # each layer of a damaged file fails in its own way
            raise DataError(
                f"{os.fspath(path)} is not a saved posterior, or it is truncated or damaged "
                f"({type(error).__name__}: {error})."
            ) from error


def _read(archive: zipfile.ZipFile) -> Posterior:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("its members are compressed")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    if manifest["version"] > VERSION:
        raise DataError(
            f"It has format {manifest['version']}, and this version reads up to {VERSION}: "
            "upgrade conjugant."
        )

    def array(number: int) -> Array:
        with archive.open(f"{number}.npy") as member:
            values = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # zipfile tests the checksum only on reaching the end
                raise ValueError(f"array {number} is longer than its header says")
            return values

    model: Model = decode(manifest["model"], array)
    stats = decode(manifest["stats"], array)
    posterior = posterior_type(type(model))(model, stats, names=Names(**manifest.get("names", {})))
    if manifest["version"] == 1:
        posterior = upgrade(posterior)
    if not posterior.n >= 0:  # the statistics of another model fail here too
        raise ValueError(f"it has {posterior.n} observations")
    return posterior
