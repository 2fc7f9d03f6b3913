"""CoNLL files as corpora write them."""

import functools
import gzip
import re

import numpy as np
import pytest
from reader_samples import read_file, typed

from skstruct.datasets import read_conll, read_conllu

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    return functools.partial(read_file, tmp_path, "conll")


@pytest.mark.parametrize(
    "comment",
    [
        "#\thttp://example.org/a\t[2010-01-02]\tweb\t",
        "# text =Ada sings",
        "# newpar",
        "# id 5f1c\tdomain=en",
        "#begin document (a); part 000",
        "# sent_id = 1\n# text = Ada\tsings",
    ],
)
def test_comments_above_a_sentence_are_not_tokens(read, comment):
    text = f"{comment}\n1\tAda\tB-PER\n2\t#\tO\n\n{comment}\n#\tRome\tB-LOC\n2\twaits\tO\n"
    assert read(text)[1] == [["B-PER", "O"], ["B-LOC", "O"]]


@pytest.mark.parametrize(
    ("text", "token"),
    [
        ("hi\tO\n \tO\nOslo\tB-LOC\n", " "),
        ("去\tO\n\u3000\tO\n京\tB-LOC\n", "\u3000"),
        ("去 O\n  O\n京 B-LOC\n", " "),
        ("paid O\n10\xa0000 O\nOslo B-LOC\n", "10\xa0000"),
        ("paid O\n\xa0 O\nOslo B-LOC\n", "\xa0"),
        ("in\tO\nNew York\tO\nOslo\tB-LOC\n", "New York"),
    ],
)
def test_a_token_may_be_or_hold_a_blank(read, text, token):
    [words], labels = read(text)
    assert (words[1], labels) == ([token], [["O", "O", "B-LOC"]])


def test_another_encoding_is_read_when_it_is_named(read):
    data = "Logroño B-LOC\nestá O\n".encode("latin-1")
    assert read(data, encoding="latin-1")[0] == [[["Logroño"], ["está"]]]
    with pytest.raises(ValueError, match=r"line 1: .*encoding='latin-1'"):
        read(data)


@pytest.mark.parametrize(("column", "rest"), [(0, "bc"), (1, "ac"), (-2, "ac"), (2, "ab")])
def test_the_label_may_be_in_any_column(read, column, rest):
    assert read("a b c\na b c\n", label_column=column) == (
        [[list(rest)] * 2],
        [["abc"[column]] * 2],
    )


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("dogs N|pl\nbark V|pl\n", {"delimiter": " "}, ["N|pl", "V|pl"]),
        ("dogs N|pl\nbark V|pl\n", {"delimiter": "|"}, ["pl", "pl"]),
        (
            "word,tag,remarks\nAda,N,ok\nsings,V,ok\n",
            {"skiprows": 1, "label_column": 1},
            ["N", "V"],
        ),
        ("Wort Wortart\nAda N\nsingt V\n", {"skiprows": 1}, ["N", "V"]),
        ("Wort Wortart\nAda N\nsingt V\n", {"skiprows": 0}, ["Wortart", "N", "V"]),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_argument_that_settles_it(
    read, text, options, labels
):
    with pytest.raises(ValueError, match=f"line 1: .*{next(iter(options))}="):
        read(text)
    assert read(text, **options)[1] == [labels]


def test_a_token_like_a_heading_is_a_token(read):
    assert read("the DET\nword NE\nis V\n")[1] == [["DET", "NE", "V"]]
    assert read("form\tupos\nAda\tPROPN\nsings\tVERB\n")[1] == [["PROPN", "VERB"]]


@pytest.mark.parametrize("column", [0, 1, 2])
@pytest.mark.parametrize("names", ["0 0 0 1 1 2", "s7 s7 s7 s10 s10 s8", "ab ab ab cd cd ef"])
def test_a_column_may_name_the_sentences(read, names, column):
    rows = [[str(index), word] for index, word in enumerate("abcdef")]
    lines = [[*row[:column], name, *row[column:], "N"] for row, name in zip(rows, names.split())]
    with pytest.warns(UserWarning, match=f"read as one sentence.*sentence_column={column}"):
        read(typed(lines))
    assert read(typed(lines), sentence_column=column)[0] == [rows[:3], rows[3:5], rows[5:]]


def test_a_sentence_may_be_named_on_its_first_row_alone(read):
    text = "Sentence #,Word,Tag\nSentence: 1,Ada,B-per\n,sings,O\n,.,O\nSentence: 2,Hi,O\n,.,O\n"
    with pytest.raises(ValueError, match=r"line 3: field 1 is empty.*sentence_column=0"):
        read(text)
    assert read(text, sentence_column=0)[1] == [["B-per", "O", "O"], ["O", "O"]]


@pytest.mark.parametrize("stray", ["", "  ", ",,"])
def test_a_named_sentence_goes_on_past_an_empty_row_and_a_full_width_digit(read, stray):
    text = f"1,Ada,N\n{stray}\n1,sings,V\n１,well,A\n2,Hi,N\n"
    assert read(text, sentence_column=0)[1] == [["N", "V", "A"], ["N"]]


def test_positions_that_start_again_get_a_warning_and_a_column_of_flags_gets_none(read):
    with pytest.warns(UserWarning, match="column 2 seems to number"):
        read("a 1 N\nb 2 V\nc 3 N\nd 1 N\ne 2 V\n")
    assert len(read("a 1 N\nb 0 V\nc 0 N\nd 1 N\ne 0 V\n")[1]) == 1


@pytest.mark.parametrize(
    "form", ["{tag}\tw={word}", "{tag}\t{word}", "{tag}\t{word}:1.0", "{tag}\tw[0]={word}\tupper=0"]
)
def test_labels_in_the_first_column_are_not_passed_over_in_silence(read, form):
    tags = ["ROAD", "ROAD", "TOWN"] * 2
    lines = [form.format(tag=tag, word=word) for tag, word in zip(tags, "uvwxyz")]
    text = "\n".join([*lines[:3], "", *lines[3:]])
    with pytest.warns(UserWarning, match="label_column=0"):
        read(text)
    assert read(text, label_column=0)[1] == [tags[:3], tags[3:]]
    read(text, label_column=form.count("\t"))  # which says that the last is meant


def test_morphological_features_are_labels_like_any_other(read):
    assert read("a Case=Nom\nb Case=Acc\nc Case=Nom\n")[1] == [["Case=Nom", "Case=Acc", "Case=Nom"]]


def test_crfsuites_lines_of_unequal_length_are_refused_by_name(read):
    with pytest.raises(ValueError, match=r"line 1: .*CRFsuite's format"):
        read("A\tw=a\tp=x\t__BOS__\nB\tw=b\tp=y\nB\tw=c\tp=y\n", label_column=0)


@pytest.mark.parametrize("delimiter", ["\t", ",", " "])
@pytest.mark.parametrize("blank", [" ", "\u3000", "\xa0"])
@pytest.mark.parametrize("layout", ["wl", "iwl", "lw", "liw", "iwpl"])
def test_a_blank_token_may_stand_in_any_column(read, layout, blank, delimiter):
    words, tags = ["to", blank, "Oslo", "now"], ["O", "O", "B-LOC", "O"]
    columns = {"w": words, "l": tags, "i": "1234", "p": "XYXZ"}
    text = typed(zip(*(columns[name] for name in layout)), delimiter)
    [features], labels = read(text, label_column=layout.index("l"))
    assert [row[layout.replace("l", "").index("w")] for row in features] == words
    assert labels == [tags]


def test_only_a_token_may_be_empty_and_no_label_may_be_blank(read):
    assert read("1\ta\tO\n2\t\tO\n3\tc\tO\n")[0] == [[["1", "a"], ["2", ""], ["3", "c"]]]
    with pytest.raises(ValueError, match="line 2: field 2 is empty"):
        read("a\tN\tO\nb\t\tO\nc\tV\tO\n")
    with pytest.raises(ValueError, match="line 2: field 2 is empty"):
        read("a\tN\tx\nb\t \ty\nc\tV\tz\n", label_column=1)


@pytest.mark.parametrize("header", ["TOKEN\tNE-COARSE\tMISC", "word\tner_tags\tnote"])
@pytest.mark.parametrize("comments", ["# a:lang = en\n# a:page = 4", "# id=4", "#begin document"])
@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_header_may_stand_above_comments(read, header, comments, is_repeated):
    text = f"{header}\n{comments}\nOwls\tO\t_\nQuito\tB-loc\t_\n\n"
    text += f"{header}\n" * is_repeated + f"{comments}\nBern\tB-loc\t_\n"
    assert read(text, label_column=1)[1] == [["O", "B-loc"], ["B-loc"]]


@pytest.mark.parametrize(
    "options",
    [
        {"label_column": 2},
        {"label_column": "tag"},
        {"sentence_column": 2},
        {"sentence_column": -1},
        {"delimiter": "::"},
        {"skiprows": -1},
        {"encoding": "x"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read("a N\nb V\n", **options)


@pytest.mark.parametrize(("part", "sizes"), [("dev", (2001, 25147)), ("test", (2077, 25094))])
def test_the_english_web_treebank_is_read_exactly(data_dir, part, sizes):
    path = data_dir / "ud_ewt" / f"en_ewt-ud-{part}.conllu.gz"
    lines = gzip.decompress(path.read_bytes()).decode().split("\n")
    rows = [line.split("\t") for line in lines if re.match(r"\d+\t", line)]
    X, y = read_conllu(path, edges="tree")
    assert (len(X), len(rows)) == sizes
    assert [row for g in X for row in g.features.tolist()] == [r[1:3] + r[4:] for r in rows]
    assert [label for labels in y for label in labels] == [row[3] for row in rows]
    heads = [(int(row[6]) - 1, int(row[0]) - 1) for row in rows if row[6] != "0"]
    assert [tuple(edge) for graph in X for edge in graph.edges.tolist()] == heads
    with pytest.raises(ValueError, match="read_conllu"):
        read_conll(path)


def test_conll_2000_has_its_published_size(data_dir):
    X, y = read_conll(data_dir / "conll2000" / "test.txt.gz")
    words = np.concatenate([graph.features[:, 0] for graph in X])
    assert (len(X), len(words), len(set(np.concatenate(y)))) == (2012, 47377, 19)
    assert (words == "#").sum() == 11
    assert sum(graph.n_edges for graph in X) == 47377 - 2012
