"""Delimited files whose cells are sentences or whole documents."""

import csv

import pytest

import dfuzzy

SENTENCES = [
    "My card has not come, and I ordered it on 12 May.",
    "The branch was shut this morning; why is that?",
    'He said "no" to the offer of a loan.',
    "Why was I charged 3.50 for a transfer?",
]
TEXTS = [
    text.replace(" ", " really " * count or " ", 1) for count in range(3) for text in SENTENCES
]
DOCUMENTS = [f"Sales figures\n\n{text}\n2004, 12\nThat is all for this year." for text in TEXTS]


def texts_in(path):
    samples = dfuzzy.open_samples(path)
    assert (samples.raw.kinds[0], samples.ids) == ("prose", None)
    return samples.raw.words[:, 0].compute().tolist()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("others", [[], ["news"]])
@pytest.mark.parametrize("texts", [TEXTS, DOCUMENTS])
def test_a_column_of_texts_is_read_whole(tmp_path, delimiter, others, texts):
    with (tmp_path / "t.csv").open("w", newline="") as file:
        rows = [["text", *["kind"] * len(others)], *([text, *others] for text in texts)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert texts_in(tmp_path / "t.csv") == texts


def test_in_plain_lines_no_quote_or_comma_means_anything(tmp_path):
    lines = [*TEXTS, '"An open quote, and then nothing more', *TEXTS[:2]]
    (tmp_path / "t.txt").write_text("\n".join(lines))
    assert texts_in(tmp_path / "t.txt") == lines
