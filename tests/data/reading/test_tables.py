import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.reading import tables
from pipeline.errors import UserError


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "t.csv"


def read(file):
    lines = tables.split_lines(tables.read_text(file), file)
    table = tables.find_table(lines, file, ("from", "to"))
    return table and [cells for _, cells in table.rows(("from", "to"))]


@pytest.mark.parametrize(
    "text",
    [
        "from,to\né 1,b\nb,c",
        "\ufeffFROM;To\r\né 1;b\r\nb;c\r\n",
        "from\tto\ré 1\tb\rb\tc\r",
        "Source|Target\né 1|b\nb|c",
        ",to,from,note\n0,b,é 1,seen\n1,c,b\n",
        'Pairs, by "me\n\nfrom,to,,\n\né 1,b,,\n,,,\nb,c,,\n \n',
        'sep=;\n"from"; "to"\n "é 1"; b \nb ;c',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(file, text):
    file.write_bytes(text.encode())
    assert read(file) == [["é 1", "b"], ["b", "c"]]


@given(
    st.lists(
        st.lists(st.from_regex(r'\w[\w ,;|"#]{0,4}\w', fullmatch=True), min_size=2, max_size=2)
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(file, rows, separator, quoting):
    with file.open("w", newline="", encoding="utf-8-sig") as text:
        csv.writer(text, delimiter=separator, quoting=quoting).writerows([["from", "to"], *rows])
    assert read(file) == rows


@given(st.text('ab,;:"\n\r\0 '))
def test_any_text_gives_whole_rows_or_a_message_with_the_file(file, text):
    file.write_bytes(f"from,to\n{text}".encode())
    try:
        sound = all(len(row) == 2 for row in read(file))
    except UserError as error:
        sound = str(error).startswith(str(file))
    assert sound


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"from,to,To\na,b,c", "two `to` columns"),
        (b'Title\nfrom,to\n\na,b,"see\nc,d\n', "t.csv, line 4 opens a quotation mark"),
        pytest.param(b"a\n" * 2_000_001, "limit of 2,000,000 rows", id="rows"),
        pytest.param(b"," * 100_001, "limit of 100,000 characters", id="line"),
        ("from,to\né,b".encode("cp1252"), "Save it as UTF-8"),
        pytest.param(
            b'from,to\n"' + b"a,b\n" * 40_000, "line 2 opens a quotation mark", id="quote"
        ),
    ],
)
def test_a_fault_is_named(file, content, message):
    file.write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(file)


def test_an_oversized_file_is_refused(file):
    with file.open("wb") as sparse:
        sparse.truncate(256 * 2**20 + 1)
    with pytest.raises(UserError, match="over the limit of 256 MiB"):
        read(file)
    file.unlink()
