"""Awkward and damaged files are read as they were written, or get a message that names them."""

import random
import warnings

import pytest
from reader_samples import FORMS, HEADERS, PIXELS, read_file

WORDS = ["the", "word", "text", "tag", "#", "#win", "a|b", "1,000", ";", '"', "'s", "Zoë", "7", "="]
TAGS = [["B-NP", "I-NP", "O"], ["N|pl", "V|sg", "N|sg"], ["NE", "VVFIN", "NN"], ["0", "1", "2"]]


def sentences(rng):
    tags, width = rng.choice(TAGS), rng.randint(1, 2)
    return [
        [[*rng.choices(WORDS, k=width), rng.choice(tags)] for _ in range(rng.randint(2, 5))]
        for _ in range(rng.randint(2, 4))
    ]


def conll(rng):
    text = sentences(rng)
    rows = [row for sentence in text for row in [*sentence, []]][:-1]
    header = ["word", "pos", "label"] if len(rows[0]) == 3 else ["word", "label"]
    return rows, header, ([[r[:-1] for r in s] for s in text], [[r[-1] for r in s] for s in text])


def conllu(rng):
    text = [
        [
            [i, row[0], row[0], row[-1], "_", "A=1|B=2", 0, "dep", "_", "_"]
            for i, row in enumerate(s, 1)
        ]
        for s in sentences(rng)
    ]
    features = [[list(map(str, r[1:3] + r[4:])) for r in s] for s in text]
    rows = [row for sentence in text for row in [*sentence, []]][:-1]
    return rows, None, (features, [[r[3] for r in s] for s in text])


def content(rng):
    ids = ["007", "7", "a,b", *rng.sample(["http://a.edu/x;y", "id", "#4", "1e3", "p|q"], 3)]
    features = [rng.choices([0, 1, 0.5, -2, 1e-7], k=2) for _ in ids]
    labels = rng.choices(
        rng.choice([["Case_Based", "class"], ["1", "2"], ["a|b", "é"]]), k=len(ids)
    )
    rows = [[name, *row, label] for name, row, label in zip(ids, features, labels)]
    return rows, HEADERS["content"], (features, [[1, 0], [2, 1], [1, 1]], labels)


def cites(rng):
    edges = [rng.choices(range(3), k=2) for _ in range(6)]
    rows = [[["007", "7", "a,b"][node] for node in edge[::-1]] for edge in edges]
    return rows, HEADERS["cites"], ([[0, 1], [1, 0.5], [0, 0]], edges, ["café", "tea", "tea"])


def ocr(rng):
    letters, images = rng.choices("abce", k=4), rng.choices(PIXELS, k=4)
    rows = [
        [i + 1, letters[i], -1 if i % 2 else i + 2, i // 2, i % 2 + 1, i // 2, *images[i]]
        for i in range(4)
    ]
    return rows, HEADERS["ocr"], ([images[:2], images[2:]], [letters[:2], letters[2:]], [0, 1])


KINDS = pytest.mark.parametrize("make", [conll, conllu, content, cites, ocr])


# CoNLL-U has no header, and its specification allows no other delimiter, no padding and no quoting.
CONLLU_FORMS = ["tabs", "crlf", "cr", "crcrlf", "no last newline", "empty rows", "gzip"]
CONLLU_FORMS += [form for form in FORMS if "utf" in form]


def saved(rng, rows, header):
    return FORMS[rng.choice(list(FORMS) if header else CONLLU_FORMS)](rows, header)


def attempt(folder, make, data):
    """The result; or None if there was an error or a warning, which must name the file."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return read_file(folder, make.__name__, data)
        except (ValueError, UserWarning) as error:
            assert str(folder) in str(error)
    return None


@KINDS
def test_awkward_values_in_any_saved_form_come_back_as_written(make, tmp_path):
    rng, n_read = random.Random(0), 0
    for _ in range(150):
        rows, header, expected = make(rng)
        result = attempt(tmp_path, make, data := saved(rng, rows, header))
        assert result in (None, expected), data
        n_read += result is not None
    assert n_read >= 135


@KINDS
def test_a_row_that_lost_or_gained_a_field_never_passes_in_silence(make, tmp_path):
    rng = random.Random(1)
    for _ in range(150):
        rows, header, _ = make(rng)
        row = rng.choice([row for row in rows if row and not str(row[0]).startswith("#")][1:])
        at = rng.randrange(1, len(row))
        row[at : at + 1] = rng.choice([[], [row[at]] * 2])
        assert attempt(tmp_path, make, data := saved(rng, rows, header)) is None, data


def records(make, result):
    """One item for each line of the file."""
    if make is cites:
        return result[1]
    if make is content:
        return list(zip(result[0], result[2]))
    return [pair for features, labels in zip(*result[:2]) for pair in zip(features, labels)]


@KINDS
def test_stray_bytes_in_one_line_change_no_other(make, tmp_path):
    rng, n_read = random.Random(2), 0
    pieces = [*(bytes([byte]) for byte in b'\t ,;|"#01-.e\x00\xff'), b"", b"9" * 400, b"nan"]
    for _ in range(150):
        rows, header, expected = make(rng)
        lines = FORMS[rng.choice(["tabs", "spaces", "commas"])](rows, header).encode().split(b"\n")
        filled = [number for number, row in enumerate(rows) if row]
        line = bytearray(lines[filled[index := rng.randrange(len(filled))]])
        start = rng.randrange(len(line) - 1)
        line[start : start + rng.randint(0, 1)] = rng.choice(pieces)
        lines[filled[index]] = bytes(line)
        if (result := attempt(tmp_path, make, data := b"\n".join(lines))) is not None:
            found, wanted = records(make, result), records(make, expected)
            assert found[:index] == wanted[:index], data
            assert found[index + 1 :] == wanted[index + 1 :], data
            n_read += 1
    assert 0 < n_read < 150
