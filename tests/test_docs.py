"""Run the Python examples of the README and the manual: a page's in order, in an empty folder."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(p.relative_to(ROOT).as_posix() for p in ROOT.glob("docs/**/*.md"))]

# The examples that need a download or the reader's own files, each by a phrase of its text.
ONLY_COMPILED = {
    "docs/images.md": ['open_samples("faces/")', "microsoft/resnet-50"],
    "docs/input-formats.md": ["s3://bucket/cells.zarr"],
    "docs/texts.md": ["My card has not come"],
}

# The small files that the other examples open.
FILES = {"cells.csv": "cell,x,y\na,1.5,2.5\nb,3.5,0.5\n", "types.csv": "cell,type\nb,T\na,B\n"}


def examples(page):
    """Each example, moved down to its line of the page so that a traceback points there."""
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.finditer(r"^ *```python\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + dedent(block[1]) for block in blocks]


@pytest.mark.services
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    for name, text in FILES.items():
        Path(name).write_text(text)
    names = {}
    for example in examples(page):
        code = compile(example, ROOT / page, "exec")
        if not any(phrase in example for phrase in ONLY_COMPILED.get(page, [])):
            exec(code, names)


def test_each_exception_names_one_example():
    for page, phrases in ONLY_COMPILED.items():
        for phrase in phrases:
            assert sum(phrase in example for example in examples(page)) == 1, (page, phrase)
