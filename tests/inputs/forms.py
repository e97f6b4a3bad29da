"""Writers of one table, log or list of baskets in each form in which systems export it."""

import csv
import io
import json
from datetime import datetime, timedelta
from xml.sax.saxutils import quoteattr

import xlsxwriter

START = datetime(2024, 6, 2)


def delimited(rows, separator=","):
    csv.writer(file := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return file.getvalue()


def workbook(rows, formats=(), **options):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True, **options}) as book:
        sheet, styles = book.add_worksheet(), [book.add_format({"num_format": x}) for x in formats]
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell, *styles[j : j + 1])
    return file.getvalue()


def saved(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


# A table is its names, and rows of numbers that end in a label.


def stamped(rows):
    return [[str(START + timedelta(minutes=10 * i)), *row] for i, row in enumerate(rows)]


def lined_up(rows, align=str.rjust):
    widths = [max(len(str(x)) for x in column) + 2 for column in zip(*rows, strict=True)]
    return "".join("".join(map(align, map(str, row), widths)).rstrip() + "\n" for row in rows)


def arff(names, rows, sparse=False):
    def quoted(cell):
        return "'" + cell.replace("'", "\\'") + "'" if isinstance(cell, str) else str(cell)

    labels = ",".join(map(quoted, sorted({x[-1] for x in rows})))
    kinds = ["NUMERIC"] * (len(names) - 1) + [f"{{{labels}}}"]
    top = "".join(f"@attribute {quoted(x)} {y}\n" for x, y in zip(names, kinds, strict=True))
    lines = [
        "{" + ", ".join(f"{i} {quoted(x)}" for i, x in enumerate(row) if x) + "}"
        if sparse
        else ",".join(map(quoted, row))
        for row in rows
    ]
    return f"% Simulated\n@RELATION kiln\n\n{top}\n@DATA\n" + "\n".join(lines)


def objects(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


def readings(names, rows):
    return [[row[0], x, y] for row in stamped(rows) for x, y in zip(names, row[1:], strict=True)]


TABLE_FORMS = {
    "t.csv": lambda names, rows: delimited([names, *rows]),
    "right.txt": lambda names, rows: lined_up([names, *rows]),
    "left.prn": lambda names, rows: lined_up([names, *rows], str.ljust),
    "ruled.txt": lambda names, rows: (
        "Kiln report\n\n"
        + lined_up([["time", *names], ["-----"] * (len(names) + 1), *stamped(rows)])
    ),
    "commas.txt": lambda names, rows: lined_up([names, *rows]).replace(".", ","),
    "spaces.txt": lambda names, rows: delimited([names, *rows], " "),
    "t.arff": arff,
    "sparse.arff": lambda names, rows: arff(names, rows, sparse=True),
    "t.jsonl": lambda names, rows: "\n".join(map(json.dumps, objects(names, rows))),
    "t.json": lambda names, rows: json.dumps({"n": 1, "rows": objects(names, rows)}, indent=1),
    "toa5.dat": lambda names, rows: delimited(
        [
            ["TOA5", "kiln", "CR1000", "1", "1", "CPU:kiln.CR1", "1", "Ten"],
            ["TIMESTAMP", *names],
            ["TS", *["Deg C"] * len(names)],
            ["", *["Avg"] * len(names)],
            *stamped(rows),
        ]
    ),
    "details.csv": lambda names, rows: delimited(
        [
            ["time", *names],
            ["Description", *(f"The {x} at the outlet" for x in names)],
            ["Units", *["°C"] * (len(names) - 1), ""],
            ["Type", *["Float32"] * (len(names) - 1), "String"],
            *stamped(rows),
        ]
    ),
    "long.csv": lambda names, rows: delimited([["time", "tag", "value"], *readings(names, rows)]),
    "long.xlsx": lambda names, rows: workbook(
        [["time", "tag", "value"], *sorted(readings(names, rows), key=lambda x: x[1])]
    ),
}


# A log is pairs of a moment and a class.


def spelt(form):
    return lambda events: delimited(
        [["time", "alarm"], *([x.strftime(form), y] for x, y in events)]
    )


def lines(form):
    return lambda events: "".join(x.strftime(form).format(y) + "\n" for x, y in events)


def day_number(moment):
    return (moment - datetime(1899, 12, 30)) / timedelta(1)


def unix(moment):
    return int((moment - datetime(1970, 1, 1)).total_seconds())


def with_ends(names, raised, *ends):
    """A log in which each alarm is followed by rows that end it."""

    def write(events):
        states = list(enumerate([raised, *ends]))
        rows = [[x + timedelta(seconds=i), y, z] for x, y in events for i, z in states]
        return delimited([names, *rows])

    return write


def xes(events):
    rows = "".join(
        f'<event><string key="concept:name" value={quoteattr(y)}><int key="concept:name" value="1"/></string>'
        f'<string key="lifecycle:transition" value="{stage}"/>'
        f'<date key="time:timestamp" value="{(x - timedelta(seconds=early)).isoformat()}+00:00"/></event>\n'
        for x, y in events
        for stage, early in (("start", 9), ("complete", 0))
    )
    usual = '<global scope="event"><string key="concept:name" value="none"/></global>'
    return f'<log xmlns="http://www.xes-standard.org/">{usual}<trace>{rows}</trace></log>'


LOG_FORMS = {
    "iso.csv": spelt("%F %T"),
    "slash.csv": spelt("%F/%T"),
    "dots.csv": spelt("%F-%H.%M.%S.%f"),
    "dashes.csv": spelt("%Y_%m_%d_%H-%M-%S"),
    "zone.csv": spelt("%d.%m.%Y %T WEZ"),
    "place.csv": spelt("%F %T Atlantic/Reykjavik"),
    "french.csv": spelt("%F %Hh%Mm%Ss"),
    "chinese.csv": spelt("%Y年%m月%d日 %H时%M分%S秒"),
    "oracle.csv": spelt("%d-%b-%y %I.%M.%S.%f %p"),
    "plc.csv": spelt("DT#%F-%T"),
    "packed.csv": spelt("%Y%m%d%H%M%S000"),
    "days.csv": lambda x: delimited(
        [["time", "alarm"], *([f"{day_number(t):.6f}", y] for t, y in x)]
    ),
    "day parts.csv": lambda x: delimited(
        [["Date", "Time", "Alarm"], *([*divmod(day_number(t), 1), y] for t, y in x)]
    ),
    "1904.xlsx": lambda x: workbook(
        [["Date", "Time", "Alarm"], *([t.date(), t.time(), y] for t, y in x)],
        ["yyyy-mm-dd", "hh:mm:ss"],
        date_1904=True,
    ),
    "figures.csv": lambda x: delimited(
        [["Date", "Time", "code"], *([f"{t:%Y%m%d}", int(f"{t:%H%M%S}"), y] for t, y in x)]
    ),
    "levels.tsv": lambda x: "".join(f"{t}\t{['INFO', 'WARN'][t.second % 2]}\t{y}\n" for t, y in x),
    "stamp.csv": lambda x: delimited(
        [["Date", "Timestamp", "alarm"], *([t.date(), unix(t), y] for t, y in x)]
    ),
    "flag.csv": lambda x: delimited(
        [["time", "Status Text", "FaultMsg"], *([t, y, y < "m"] for t, y in x)]
    ),
    "nr.csv": with_ends(["time", "tag", "alarm type"], "HI", "HI NR"),
    "rtn.csv": with_ends(["time", "tag", "kind"], "UNACK_ALM", "ACK_ALM", "ACK_RTN"),
    "blank.csv": with_ends(["time", "tag", "what"], "", "OK"),
    "german.csv": with_ends(["Zeit", "Meldung", "Art"], "gekommen", "quittiert", "gegangen"),
    "bits.csv": with_ends(["time", "tag", "value"], 1, 0),
    "in text.csv": lambda x: delimited(
        [["time", "message"], *([t, y + end] for t, y in x for end in ("", " - return to normal"))]
    ),
    "l.jsonl": lambda x: "".join(
        json.dumps({"@timestamp": f"{t.isoformat()}Z", "event": {"code": y}}) + "\n" for t, y in x
    ),
    "l.xes": xes,
    "plain.log": lines("%F %T WARN {}"),
    "java.log": lines("%F %T,000 [ERROR] {}"),
    "apache.log": lines("[%a %b %d %T %Y] [notice] {}"),
    "unix.log": lambda x: "".join(f"{unix(t)} {y}\n" for t, y in x),
    "printed.txt": lambda x: lined_up(
        [["Time", "Alarm", "Area"], *([t, y, "kiln 2"] for t, y in x)], str.ljust
    ),
}


# Baskets are lists of items.


def padded(baskets):
    return [x + [""] * (max(map(len, baskets)) - len(x)) for x in baskets]


def marked(yes, no):
    def write(baskets):
        items = sorted({x for basket in baskets for x in basket})
        return delimited([items, *([yes if x in own else no for x in items] for own in baskets)])

    return write


def pairs(baskets):
    return sorted(([f"W{i}", x] for i, own in enumerate(baskets) for x in own), key=lambda x: x[1])


BASKET_FORMS = {
    "ragged.csv": delimited,
    "semicolons.csv": lambda x: delimited(x, ";"),
    "padded.csv": lambda x: delimited(padded(x)),
    "padded.xlsx": lambda x: workbook(padded(x)),
    "headed.csv": lambda x: delimited(
        [[f"Item {i + 1}" for i in range(max(map(len, x)))], *padded(x)]
    ),
    "numbered.csv": lambda x: delimited([f"T{i}", *own] for i, own in enumerate(x)),
    "pairs.csv": lambda x: delimited([["order", "item"], *pairs(x)]),
    "lines.csv": lambda x: delimited(
        [["InvoiceNo", "Quantity", "Product"], *([i, 1, item] for i, item in pairs(x))]
    ),
    "crosses.csv": marked("x", ""),
    "bits.csv": marked(1, 0),
    "words.csv": marked("yes", "no"),
    "cells.csv": lambda x: delimited(
        [["id", "parts"], *([i, "|".join(y)] for i, y in enumerate(x))]
    ),
    "b.jsonl": lambda x: "\n".join(json.dumps({"parts": own}) for own in x),
}
