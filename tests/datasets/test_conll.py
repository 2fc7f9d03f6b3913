"""CoNLL files as corpora write them, and CoNLL-U."""

import functools
import gzip
import re

import numpy as np
import pytest
from reader_samples import read_file

from skstruct.datasets import read_conll, read_conllu

pytestmark = pytest.mark.filterwarnings("error")
TREE = """# sent_id = 1
# text = We can't swim
1 We we PRON PRP Case=Nom|Person=1 4 nsubj _ _
2-3 can't _ _ _ _ _ _ _ _
2 ca can AUX MD _ 4 aux _ _
3 n't not PART _ _ 4 advmod _ _
4 swim swim VERB VB _ 0 root _ SpaceAfter=No
4.1 swim swim VERB _ _ _ _ 4:conj _
""".replace(" ", "\t").replace("#\t", "# ")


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


def test_a_column_of_sentence_numbers_gets_a_warning(read):
    with pytest.warns(UserWarning, match="read as one sentence"):
        read("sentence_id,word,pos\n0,Ada,N\n0,sings,V\n1,Rome,N\n1,waits,V\n")


@pytest.mark.parametrize(
    "options",
    [
        {"label_column": 2},
        {"label_column": "tag"},
        {"delimiter": "::"},
        {"skiprows": -1},
        {"encoding": "x"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read("a N\nb V\n", **options)


def test_conllu_is_sent_to_its_own_reader(read):
    with pytest.raises(ValueError, match=r"line 3: .*read_conllu"):
        read(TREE)


def test_conllu_gives_words_their_heads_and_their_relations(tmp_path):
    (path := tmp_path / "a.conllu").write_text(TREE)
    [graph], [labels] = read_conllu(path, edges="tree")
    assert graph.features[:, 0].tolist() == ["We", "ca", "n't", "swim"]
    assert labels.tolist() == ["PRON", "AUX", "PART", "VERB"]
    assert graph.edges.tolist() == [[3, 0], [3, 1], [3, 2]]
    assert graph.edge_features.tolist() == [["nsubj"], ["aux"], ["advmod"]]
    assert read_conllu(path, label="xpos")[1][0].tolist() == ["PRP", "MD", None, "VB"]
    assert read_conllu(path, label="deprel", edges="tree")[0][0].edge_features is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4\taux", "9\taux", "line 5: the head '9'"),
        ("3\tn't", "5\tn't", "line 6: the ID is '5'"),
        ("\tMD", "", "line 5: expected 10 fields"),
    ],
)
def test_damaged_conllu_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read_file(tmp_path, "conllu", TREE.replace(old, new), edges="tree")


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
