import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from notebooks import run


def write(path, *sources):
    nbformat.write(new_notebook(cells=[new_code_cell(source) for source in sources]), path)


@pytest.mark.parametrize("path", sorted(run.FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_committed_notebook_is_clean_and_was_run_from_top_to_bottom(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert list(run.faults(notebook)) == []


@pytest.mark.parametrize(
    ("stream", "text", "words"),
    [
        ("stderr", "UserWarning: careful", "warning"),
        ("stdout", "saved in /home/ada/out.png", "local path"),
        ("stdout", r"saved in C:\Users\ada", "local path"),
        ("stdout", "0" * 400_000, "bytes"),
    ],
    ids=["warning", "posix path", "windows path", "size"],
)
def test_what_should_not_be_committed_is_found(stream, text, words):
    cell = new_code_cell(outputs=[new_output("stream", name=stream, text=text)])
    (fault,) = run.faults(new_notebook(cells=[cell]))
    assert words in fault


def test_a_run_writes_each_figure_once_and_no_timings(tmp_path):
    plot = "import conjugant as cj\ncj.exact(cj.Coin(), [1]).plot()"
    write(tmp_path / "a.ipynb", plot, "import matplotlib.pyplot as plt\nplt.figure();", plot)
    assert run.main([], tmp_path) == 0
    for cell in nbformat.read(tmp_path / "a.ipynb", as_version=4).cells[::2]:
        assert ["image/png" in output.data for output in cell.outputs] == [True]
        assert not cell.metadata


def test_a_check_writes_nothing_and_an_error_fails_it(tmp_path, capsys):
    write(tmp_path / "good.ipynb", "1 + 1")
    write(tmp_path / "bad.ipynb", "1 / 0")
    before = (tmp_path / "good.ipynb").read_bytes()
    assert run.main(["--check"], tmp_path) == 1
    assert (tmp_path / "good.ipynb").read_bytes() == before
    out = capsys.readouterr().out
    assert "ZeroDivisionError" in out
    assert "1 of 2 ran clean" in out
