"""Small files of each format, the ways in which people save them, and what they hold."""

import csv
import gzip
import io

from skstruct.datasets import read_conll, read_conllu, read_linqs, read_ocr

PIXELS = [[int((i + shift) % 3 == 0) for i in range(128)] for shift in range(3)]


ROWS = {
    "content": [["007", 0, 1, "café"], ["7", 1, 0.5, "tea"], ["a,b", 0, 0, "tea"]],
    "cites": [["007", "7"], ["7", "a,b"], ["7", "7"]],
    "ocr": [
        [1, "o", 2, 1, 1, 4, *PIXELS[0]],
        [2, "k", -1, 1, 2, 4, *PIXELS[1]],
        [3, "a", -1, 2, 1, 0, *PIXELS[2]],
    ],
    "conll": [
        ["#", "#", "B-NP"],
        ["1,000", "CD", "I-NP"],
        [",", ",", "O"],
        [],
        ['"', '"', "O"],
        ["Zoë", "NNP", "B-NP"],
        [";", ":", "O"],
    ],
}


HEADERS = {
    "content": ["page", "red", "green", "topic"],
    "cites": ["cited_id", "citing_id"],
    "ocr": ["id", "letter", "next_id", "word_id", "position", "fold", *range(128)],
    "conll": ["Word", "POS", "Chunk"],
}


NETWORK = ([[0, 1], [1, 0.5], [0, 0]], [[1, 0], [2, 1], [1, 1]], ["café", "tea", "tea"])


EXPECTED = {
    "content": NETWORK,
    "cites": NETWORK,
    "ocr": ([PIXELS[:2], PIXELS[2:]], [["o", "k"], ["a"]], [4, 0]),
    "conll": (
        [[["#", "#"], ["1,000", "CD"], [",", ","]], [['"', '"'], ["Zoë", "NNP"], [";", ":"]]],
        [["B-NP", "I-NP", "O"], ["O", "B-NP", "O"]],
    ),
}


def typed(rows, separator="\t", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def exported(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(row or [""] * len(rows[0]) for row in rows)
    return stream.getvalue()


FORMS = {
    "tabs": lambda rows, header: typed(rows),
    "spaces": lambda rows, header: typed(rows, " "),
    "aligned": lambda rows, header: typed(rows, " \t  "),
    "commas": lambda rows, header: exported(rows),
    "semicolons": lambda rows, header: exported(rows, delimiter=";"),
    "exported tabs": lambda rows, header: exported(rows, delimiter="\t"),
    "all quoted": lambda rows, header: exported(rows, quoting=csv.QUOTE_ALL),
    "quoted spaces": lambda rows, header: exported(rows, delimiter=" ", quoting=csv.QUOTE_ALL),
    "sep line": lambda rows, header: "sep=;\n" + exported(rows, delimiter=";"),
    "crlf": lambda rows, header: typed(rows, end="\r\n"),
    "cr": lambda rows, header: typed(rows, end="\r"),
    "crcrlf": lambda rows, header: typed(rows, end="\r\r\n"),
    "no last newline": lambda rows, header: typed(rows).rstrip(),
    "trailing blanks": lambda rows, header: typed(rows, end="\t \n"),
    "empty rows": lambda rows, header: "\n \n" + typed(rows) + "\t\t\n\n",
    "utf-8 mark": lambda rows, header: typed(rows).encode("utf-8-sig"),
    "utf-16": lambda rows, header: typed(rows, end="\r\n").encode("utf-16"),
    "utf-16-be": lambda rows, header: ("\ufeff" + typed(rows)).encode("utf-16-be"),
    "unmarked utf-16": lambda rows, header: typed(rows).encode("utf-16-le"),
    "gzip": lambda rows, header: gzip.compress(typed(rows).encode()),
    "header": lambda rows, header: typed([header, *rows], " "),
    "title": lambda rows, header: "Our data as saved in May 2024\n" + typed(rows),
    "title and header": lambda rows, header: "Export\n\n" + exported([header, *rows]),
}


def read_file(folder, kind, data, **options):
    """Write a file beside sound partners, and return what its reader gives as plain lists."""
    for name in ("content", "cites"):
        (folder / name).write_bytes(typed(ROWS[name]).encode())
    (path := folder / kind).write_bytes(data.encode() if isinstance(data, str) else data)
    if kind == "ocr":
        return tuple([item.tolist() for item in part] for part in read_ocr(path))
    if kind.startswith("conll"):
        X, y = (read_conll if kind == "conll" else read_conllu)(path, **options)
        return [graph.features.tolist() for graph in X], [labels.tolist() for labels in y]
    graph, y = read_linqs(folder / "content", folder / "cites", **options)
    return graph.features.toarray().tolist(), graph.edges.tolist(), y.tolist()
