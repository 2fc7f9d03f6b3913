import functools
import gzip
import re

import pytest
from reader_samples import EXPECTED, FORMS, HEADERS, ROWS, read_file, typed

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    return functools.partial(read_file, tmp_path)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ROWS)
def test_files_as_people_save_them_give_the_clean_result(read, kind, form):
    assert read(kind, FORMS[form](ROWS[kind], HEADERS[kind])) == EXPECTED[kind]


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(b"a b c\n" * 50)[:-9], " is a damaged or incomplete gzip"),
        (b"a b c\r\ncaf\xe9 b c\r\n", ", line 2: this is not UTF-8"),
        (b"PK\x03\x04 a b c", ", line 1: found the control character"),
    ],
    ids=["truncated", "latin-1", "zip"],
)
def test_what_is_not_text_is_refused_with_its_place(read, kind, data, message):
    with pytest.raises(ValueError, match=kind + message):
        read(kind, data)


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("content", "", "has no nodes"),
        ("content", "a 0 x\nb 0 1 x\nc 1 1 y", "line 1: expected 4 fields"),
        ("content", "a x\nb 0 1 x\nc 1 1 y", "line 1: expected 4 fields"),
        ("content", "a NA NA x\nb 0 1 x\nc 1 1 y", "line 1: field 2 is 'NA'"),
        ("content", "a 0 1 x\nb 0 nan x", "line 2: field 3 is 'nan'"),
        ("content", "a,0,1,x\nb,,10,x", "line 2: field 2 is ''"),
        ("content", "a;0;1;x\nb;0,5;1;x", "line 2: field 2 is '0,5'"),
        ("content", "a 0 x\n\na 1 y", "line 3: the id 'a' is also on line 1"),
        ("content", 'a,0,x\nb,1,"y\n', "line 2: cannot follow the quotation marks"),
        ("content", "a 0 1\nb 1 0.5", "line 2: the label 0.5 is not a class"),
        ("content", "id label f\na 2 1\nb 1 0", "line 1: the header has the labels in column 2"),
        ("content", "url 0 1 2 class\na 0 1 1 x", "line 1: this may be a node or a header"),
        ("content", "7\t0,1,0,1\t3\n007\t1,0,0,0\t2", "line 1: the features '0,1,0,1' have commas"),
        ("cites", "7.00 7.00", "The number '7.00' is there, written another way"),
        ("cites", "source,target\n7,007", "line 1: the header puts the source of a link first"),
        ("cites", "7 007 1\n007 7 2", "line 1: expected 2 fields"),
        ("cites", "7\n007 7", "line 1: expected 2 fields"),
        ("cites", "x y\ny z", "line 1: neither this line nor any other names an id"),
        ("ocr", "", "has no letters"),
        ("ocr", typed(ROWS["ocr"][:1]), "line 1: next_id is neither"),
        ("ocr", typed(ROWS["ocr"][1:]), "line 1: position must count from 1"),
        ("ocr", typed([ROWS["ocr"][0][:-1], *ROWS["ocr"][1:]]), "line 1: expected 134 fields"),
        ("conll", "", "has no tokens"),
        ("conll", "a\nb", "expected 2 fields"),
        ("conll", "a DT\nb DT B-NP\nc NN I-NP", "line 1: expected 3 fields"),
        ("conll", "a\nb B-NP\nc I-NP", "line 1: expected 2 fields"),
        ("conll", "My tagged data\nb DT B-NP\nc NN I-NP", "line 1: the label 'data'"),
        ("conll", "# saved\nb DT\nc NN", "line 1: the label 'saved'"),
        ("conll", "a X\n\nb X\n\n\n\nc X\n\nd X", "line 1: an empty line follows"),
    ],
    ids=lambda value: value[:20],
)
def test_damaged_or_ambiguous_files_are_refused_with_their_line(read, kind, text, message):
    with pytest.raises(ValueError, match=f"{kind}.*{re.escape(message)}"):
        read(kind, text)


@pytest.mark.parametrize("header", ["id 0 1 2 label", "0 1 2 3 4"])
def test_a_header_of_column_numbers_is_not_a_node(read, header):
    text = header + "\n007 0 1 1 x\n7 1 0 0 y\na,b 0 0 0 x"
    assert read("content", text)[2] == ["x", "y", "x"]


def test_links_to_unknown_ids_are_counted_in_one_warning(read):
    with pytest.warns(UserWarning, match="Dropped 2 of 3 links.*'07', on line 1") as caught:
        assert read("cites", "07 7\n007 7\nx y")[1] == [[1, 0]]
    assert [warning.filename for warning in caught] == [read_file.__code__.co_filename]


def test_a_last_column_of_counts_gets_a_warning(read):
    with pytest.warns(UserWarning, match="4 different numbers for 4 nodes"):
        read("content", 'id,home,words\n007,1,1200\n7,0,30\n"a,b",1,2500\nd,0,7\n')


def test_each_file_of_a_network_may_have_its_own_arguments(read):
    text = "url;0;1;2;class\n007;0;1;1;é\n7;1;0;0;y\na,b;0;0;0;é".encode("latin-1")
    options = {"delimiter": (";", "\t"), "skiprows": (1, None), "encoding": "latin-1"}
    assert read("content", text, **options)[1:] == (EXPECTED["cites"][1], ["é", "y", "é"])


def test_an_empty_cites_file_gives_no_edges(read):
    assert read("cites", "")[1] == []


def test_document_marks_and_metadata_are_not_tokens(read):
    text = '-DOCSTART- -X- O O\n\n# id = 1\n"Hi" UH O O\n-DOCSTART-\nword NN O O\n. . O O'
    sentences, _ = read("conll", text)
    assert [[token[0] for token in tokens] for tokens in sentences] == [['"Hi"'], ["word", "."]]


def test_span_tags_outside_the_last_column_get_a_warning(read):
    with pytest.warns(UserWarning, match="only column 1 holds span tags"):
        read("conll", "B-NP the\nI-NP dog")
