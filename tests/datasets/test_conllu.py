"""CoNLL-U and CoNLL-U Plus, as their specifications define them."""

import gzip
import io
import random

import conllu
import pytest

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
STANDARD = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
FORMS = [
    '"',
    '""',
    '"a, b"',
    "#",
    "# a = b",
    "10 000",
    "\u3000",
    "-DOCSTART-",
    "sep=;",
    "word",
    "_",
]
FORMS += ["a\u2028b", "a\x85b", "a\x1cb", "a\ufeffb", "\x07", "1-2", "a;b;c;d;e;f;g;h;i;j", "\xa0a"]


def treebank(rng, columns):
    lines = [f"# global.columns = {' '.join(columns)}"] * (columns != STANDARD)
    for _ in range(3):
        lines.append("# text = a\tb")
        for number in range(1, 5):
            word = {"ID": number, "FORM": rng.choice(FORMS), "LEMMA": rng.choice(FORMS)}
            word |= {"UPOS": rng.choice(["X", "ADP"]), "HEAD": rng.randrange(number)}
            word |= {"DEPREL": "dep", "MY:NE": rng.choice(["*", "1:LOC", "1"])}
            rows = [{"ID": "2-3", "FORM": "zum"}] * (number == 2) + [word]
            rows += [{"ID": "3.1", "FORM": "x"}] * (number == 3)
            lines += ["\t".join(str(row.get(name, "_")) for name in columns) for row in rows]
        lines.append("")
    return "\n".join(lines) + "\n"


def assert_agrees_with_the_conllu_package(text, label):
    X, y = read_conllu(io.StringIO(text), label=label, edges="tree")
    sentences = [s.filter(id=lambda i: type(i) is int) for s in conllu.parse(text)]
    assert len(X) == len(sentences)
    for graph, labels, words in zip(X, y, sentences):
        assert graph.features[:, 0].tolist() == [word["form"] for word in words]
        assert labels.tolist() == [word[label.lower()] for word in words]
        assert (graph.edges + 1).tolist() == [[w["head"], w["id"]] for w in words if w["head"]]


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        (STANDARD, "upos"),
        ([*STANDARD, "MY:NE"], "MY:NE"),
        ([*STANDARD[:-1], "MY:NE"], "my:ne"),
        (["ID", "HEAD", "UPOS", "FORM", "MY:NE"], "upos"),
        ([STANDARD[i] for i in (0, 2, 1, 4, 3, 5, 6, 7, 8, 9)], "UPOS"),
    ],
)
def test_awkward_words_are_read_as_the_conllu_package_reads_them(columns, label):
    for seed in range(20):
        assert_agrees_with_the_conllu_package(treebank(random.Random(seed), columns), label)


def test_so_is_the_english_web_treebank(data_dir):
    data = (data_dir / "ud_ewt" / "en_ewt-ud-dev.conllu.gz").read_bytes()
    assert_agrees_with_the_conllu_package(gzip.decompress(data).decode(), "deprel")


def test_words_come_with_their_heads_and_their_relations():
    [graph], [labels] = read_conllu(io.StringIO(TREE), edges="tree")
    assert graph.features[:, 0].tolist() == ["We", "ca", "n't", "swim"]
    assert labels.tolist() == ["PRON", "AUX", "PART", "VERB"]
    assert graph.edges.tolist() == [[3, 0], [3, 1], [3, 2]]
    assert graph.edge_features.tolist() == [["nsubj"], ["aux"], ["advmod"]]
    assert read_conllu(io.StringIO(TREE), label="xpos")[1][0].tolist() == ["PRP", "MD", None, "VB"]
    assert read_conllu(io.StringIO(TREE), label="deprel", edges="tree")[0][0].edge_features is None


def test_further_columns_follow_the_standard_ones_and_may_be_unknown():
    text = "# global.columns = A:X UPOS FORM A:Y\nx\tN\t \t*\ny\tV\tgo\t_\n\n" * 2
    X, y = read_conllu(io.StringIO(text), label="A:Y")
    assert [graph.features.tolist() for graph in X] == [[[" ", "N", "x"], ["go", "V", "y"]]] * 2
    assert y[0].tolist() == ["*", None]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TREE.replace("4\taux", "9\taux"), {"edges": "tree"}, "line 5: the head '9'"),
        (TREE.replace("4\taux", "2\taux"), {"edges": "tree"}, "line 5: the head '2'"),
        (TREE.replace("3\tn't", "5\tn't"), {}, "line 6: the ID is '5'"),
        (TREE.replace("\tMD", ""), {}, "line 5: expected 10 fields"),
        (TREE.replace("\tMD", "\t"), {}, "line 5: field 5 is empty"),
        (TREE.replace("AUX", "AUX "), {}, "line 5: the UPOS 'AUX ' has a space"),
        (TREE.replace("\t", " "), {}, "line 3: expected 10 fields with one tab"),
        (TREE.replace("\t_\n", "\t_\tO\n"), {}, "line 3: .*global.columns"),
        (TREE + TREE, {}, "line 9: a comment stands inside a sentence"),
        (TREE + "\n# global.columns = ID FORM\n1\ta\n", {}, "line 10: the columns change"),
        ("# global.columns = ID ID\n", {}, "line 1: global.columns must name each column once"),
        ("# global.columns = FORM UPOS\n#\tSYM\n", {}, "line 2: .*Put an ID column first"),
        ("# global.columns = FORM MY:NE\na\tO\n", {}, "one of 'my:ne'; got 'upos'"),
        ("# global.columns = FORM UPOS\na\tX\n", {"edges": "tree"}, "no HEAD column"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_what_breaks_the_specification_is_refused_with_its_line(text, options, message):
    with pytest.raises(ValueError, match=message):
        read_conllu(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        TREE,
        TREE.replace("\n", "\tO\n"),
        "# global.columns = ID FORM NE\n1-2\tzum\t_\n1\tzu\tO\n2\tdem\tO\n",
        "# global.columns = FORM ID NE\nzu\t1\tO\nx\t1.1\t_\ndem\t2\tO\n",
        "# global.columns = FORM UPOS MISC\nzu\tADP\t_\ndem\tDET\tSpaceAfter=No\n",
    ],
)
def test_read_conll_sends_what_it_would_misread_to_read_conllu(text):
    with pytest.raises(ValueError, match=r"line \d: .*read_conllu"):
        read_conll(io.StringIO(text))


@pytest.mark.parametrize(
    "text", ["# global.columns = ID FORM NE\n1\ta\tO\n2\tb\tX\n", "1-1\ta\tO\n1-2\tb\tX\n"]
)
def test_read_conll_reads_numbered_tokens_that_are_all_words(text):
    assert read_conll(io.StringIO(text))[1][0].tolist() == ["O", "X"]


def test_blanks_at_the_end_of_a_line_are_not_part_of_its_last_field():
    text = "1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\tSpaceAfter=No  \n"
    assert read_conllu(io.StringIO(text), label="misc")[1][0].tolist() == ["SpaceAfter=No"]
