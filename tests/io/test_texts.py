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
MARKDOWN = [f"{text}\n## Steps\n```\n# run it\n```\n## Notes" for text in TEXTS]


def texts_in(path):
    samples = dfuzzy.open_samples(path)
    assert (samples.raw.kinds[0], samples.ids) == ("prose", None)
    return samples.raw.words[:, 0].compute().tolist()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("others", [[], ["news"]])
@pytest.mark.parametrize("texts", [TEXTS, DOCUMENTS, MARKDOWN])
def test_a_column_of_texts_is_read_whole(tmp_path, delimiter, others, texts):
    with (tmp_path / "t.csv").open("w", newline="") as file:
        rows = [["text", *["kind"] * len(others)], *([text, *others] for text in texts)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert texts_in(tmp_path / "t.csv") == texts


def test_in_plain_lines_no_quote_or_comma_means_anything(tmp_path):
    lines = [*TEXTS, '"An open quote, and then nothing more', *TEXTS[:2]]
    (tmp_path / "t.txt").write_text("\n".join(lines))
    assert texts_in(tmp_path / "t.txt") == lines


PHRASES = ["lost card", "new pin number", "fees", "refund not here yet", "top up"]
ALIKE = [f"This is the text number {number} of many" for number in range(9)]


@pytest.mark.parametrize(
    ("above", "texts", "below"),
    [
        ([], SENTENCES, []),
        ([], ["Lost card, why?", *TEXTS, "# 1 fan of this bank", "## why is it so slow"], []),
        ([], [f"{number}. {text}" for number, text in enumerate(TEXTS, 1)], []),
        ([], [*TEXTS[3::4] * 340, "Later, a comma; and\ta tab"], []),
        ([], ["#monday was a very long day at work", *TEXTS], []),
        (["# as it was exported on Monday"], TEXTS, []),
        (["What our customers wrote in May", "", "message"], TEXTS, []),
        (["```csv", "note"], TEXTS, ["```"]),
        (["query"], PHRASES, []),
        (["text"], ALIKE, []),
    ],
)
def test_lines_are_texts_but_for_titles_and_fences(tmp_path, above, texts, below):
    texts = [
        f"{text} {'o' * (row % 50)}{row // 50 or ''}".strip() for row, text in enumerate(texts)
    ]
    (tmp_path / "t.txt").write_text("\n".join([*above, *texts, *below]))
    assert texts_in(tmp_path / "t.txt") == texts


@pytest.mark.parametrize("phrase", ["Lost card", "Thanks"])
def test_a_phrase_that_is_taken_for_the_header_is_noted(tmp_path, phrase):
    (tmp_path / "t.txt").write_text("\n".join([phrase, *TEXTS]))
    assert dfuzzy.open_samples(tmp_path / "t.txt").notes[0].startswith("line 1 taken as the header")
    assert len(dfuzzy.open_samples(tmp_path / "t.txt", header=False)) == 1 + len(TEXTS)


def test_an_empty_text_keeps_its_row(tmp_path):
    texts = [*TEXTS[:3], "", *TEXTS[3:]]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([text] for text in ["text", *texts])
    assert texts_in(tmp_path / "t.csv") == texts


def test_a_corpus_with_tabs_needs_no_header_or_quoting(tmp_path):
    texts = [*TEXTS[:6], '"An open quote, and then nothing more', *TEXTS[6:]]
    lines = [f"{text}\t{'spam' if row % 3 else 'ham'}" for row, text in enumerate(texts)]
    (tmp_path / "t.tsv").write_text("\n".join(lines))
    assert texts_in(tmp_path / "t.tsv") == texts


def test_a_pattern_of_text_files_says_how_to_take_each_whole(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("\n".join(text + name for text in TEXTS))
    samples = dfuzzy.open_samples(tmp_path / "*.txt")
    assert len(samples) == 2 * len(TEXTS)
    assert samples.notes == ("each line is a text; for one text a file, name their folder",)
