"""Execute the notebooks in place, and fail on anything that should not be committed.

python -m notebooks.run [--check] [NAME ...]
"""

import argparse
import base64
import io
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from PIL import Image

FOLDER = Path(__file__).resolve().parent
MOST_BYTES = 400_000
MOST_SECONDS_PER_CELL = 600
LOCAL_PATH = re.compile(
    r"(?<![\w.:/<-])/(?:home|Users|root|tmp|work|var|opt|usr|mnt|private)/[\w.]\S*|\b[A-Z]:\\\w+\\"
)
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def execute(notebook: nbformat.NotebookNode, folder: Path) -> None:
    """Run every cell in a fresh kernel of this very interpreter, and drop volatile metadata."""
    environment = {
        "JAX_COMPILATION_CACHE_DIR": str(FOLDER.parent / ".cache/jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        **os.environ,
        # Importing NumPyro in a kernel without ipywidgets warns of progress bars, unused here.
        "PYTHONWARNINGS": "ignore:IProgress not found",
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    }
    # With no folders of kernels to search, "python3" is the running interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        notebook, manager, timeout=MOST_SECONDS_PER_CELL, record_timing=False, coalesce_streams=True
    )
    client.extra_arguments = ["--log-level=ERROR"]
    client.execute(cwd=folder, env=environment, cleanup_kc=True)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", ()):
            if "image/png" in output.get("data", {}):
                output.data["image/png"] = shrink(output.data["image/png"])


def shrink(picture: str) -> str:
    """A base64 PNG with a palette, which looks the same at a third of the size."""
    image, smaller = Image.open(io.BytesIO(base64.b64decode(picture))), io.BytesIO()
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        smaller, "png", optimize=True
    )
    return base64.b64encode(smaller.getvalue()).decode()


def faults(notebook: nbformat.NotebookNode) -> Iterator[str]:
    """What is wrong with an executed notebook."""
    for number, cell in enumerate(notebook.cells, 1):
        texts = [cell.source]
        for output in cell.get("outputs", ()):
            if output.get("name") == "stderr":
                yield f"cell {number} wrote a warning to stderr: {output.text.strip()[:500]}"
                continue
            shown = output.get("data", {})
            texts += [output.get("text", ""), *(shown[k] for k in shown if k.startswith("text/"))]
        if path := LOCAL_PATH.search("\n".join(texts)):
            yield f"cell {number} shows a local path: {path.group()}"
    if (size := len(nbformat.writes(notebook).encode())) >= MOST_BYTES:
        yield f"it has {size:,} bytes, and must have under {MOST_BYTES:,}"


def run(path: Path, write: bool) -> list[str]:
    """Execute one notebook and return its faults. Only one with none is written."""
    notebook = nbformat.read(path, as_version=4)
    try:
        execute(notebook, path.parent)
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        return [re.sub(r"\x1b\[[\d;]*m", "", str(error))]
    found = list(faults(notebook))
    if write and not found:
        nbformat.write(notebook, path)
    return found


def main(argv: Sequence[str] | None = None, folder: Path = FOLDER) -> int:
    known = {path.stem: path for path in sorted(folder.glob("*.ipynb"))}
    parser = argparse.ArgumentParser("python -m notebooks.run", description=__doc__.split("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="a notebook (default: all)")
    parser.add_argument("--check", action="store_true", help="execute, but write nothing")
    arguments = parser.parse_args(argv)
    names = [Path(name).stem for name in arguments.names] or list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"unknown notebook {unknown[0]!r}: choose from {', '.join(known)}")
    start, failed = time.perf_counter(), 0
    for name in names:
        began = time.perf_counter()
        found = run(known[name], write=not arguments.check)
        print(f"{name}: {'FAILED' if found else 'ok'} in {time.perf_counter() - began:.1f} s")
        for fault in found:
            print(f"  {fault}")
        failed += bool(found)
        sys.stdout.flush()
    print(f"{len(names) - failed} of {len(names)} ran clean in {time.perf_counter() - start:.1f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
