"""The table reader used for sheets, arrays and metrics."""

import csv
import io

import numpy as np
import pytest

import motifscan as ms
from motifscan.files.table import read_table


def read_abc_table(path):
    return read_table(path, lambda keys: keys == {"a", "b", "c"}, "a, b and c")


@pytest.mark.parametrize("seed", range(24))
def test_read_table_round_trips_csv_with_line_numbers(write, seed):
    rng = np.random.default_rng(seed)
    text, rows, lines = io.StringIO("Title\n\n"), [], []
    text.seek(0, io.SEEK_END)
    quoting = csv.QUOTE_ALL if seed % 3 == 0 else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter="\t;,"[seed % 4 % 3], quoting=quoting)
    writer.writerow("abc")
    for _ in range(50):
        characters = list('xé1 ,;\t"\n')
        row = ["".join(rng.choice(characters, rng.integers(5))) for _ in range(rng.integers(4))]
        if any(map(str.strip, row)):
            rows.append(tuple(cell.strip() or None for cell in [*row, "", ""][:3]))
            lines.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    table = read_abc_table(write("t.csv", text.getvalue()))
    assert (table.cells.rows(), table.lines.to_list()) == (rows, lines)


def test_read_table_accepts_spaces_comments_and_unterminated_line(write):
    table = read_abc_table(write("t.txt", 'a  b c\n#remark\n  1   "2  3" 4"\n5'))
    assert table.cells.rows() == [("1", "2  3", '4"'), ("5", None, None)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('1,2,3\n1,"2,3\n1,2,3\n', "line 3: a quote is never closed"),
        ('1,"2,3\n1,2,3\n1,"2,3\n', "line 2: a cell continues after its closing quote"),
        ('1,"\n",3\n1,2,3,,4\n', "line 4: more cells than the 3 columns"),
    ],
)
def test_read_table_reports_line_of_malformed_row(write, body, message):
    with pytest.raises(ms.InputError, match=f"t.csv, {message}"):
        read_abc_table(write("t.csv", f"a,b,c\n{body}"))
