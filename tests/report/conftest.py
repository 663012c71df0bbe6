import json
import re

import pytest

from tests.cli.conftest import dfuzzy, folder

__all__ = ["dfuzzy", "folder"]

MARKUP = '"><img src=x onerror=document.title=1><script>'


@pytest.fixture
def without_figures(monkeypatch):
    """Leave out the plots that take most of the time."""
    monkeypatch.setattr("dfuzzy.report.pictures._figure", lambda *_: "")


def contents_of(page):
    """What a page gives its script."""
    return json.loads(re.search('id="contents">(.*?)</script>', page)[1])
