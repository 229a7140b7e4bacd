"""Sum the revenue per region: sales.csv -> summary.csv.

An ordinary script that knows nothing of the sandbox. It takes the file as spreadsheets save it,
and stops with the line and the value where it would have to guess.
"""
import csv
import io
import re
import sys
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

COLUMNS = ("region", "units", "price")


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        data = file.read()
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def read_sales(text: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and the COLUMNS of each row below the header."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter,
                            skipinitialspace=True)
        for header in reader:
            names = [name.strip().lower() for name in header]
            if not all(column in names for column in COLUMNS):
                continue
            for row in reader:
                cells = [cell.strip() for cell in row]
                if not any(cells) or row == header:
                    continue
                if len(cells) < len(names) or any(cells[len(names):]):
                    sys.exit(f"sales.csv:{reader.line_num}: expected {len(names)} cells: {row}")
                yield reader.line_num, [cells[names.index(column)] for column in COLUMNS]
            return
    sys.exit(f"sales.csv: no row names the columns {', '.join(COLUMNS)}")


def number(cell: str, line: int) -> Decimal:
    """A decimal point or a decimal comma. 1,234 could be either, so it is refused."""
    digits = cell.strip("$€£ \u00a0")
    if not re.fullmatch(r"[-+]?(\d*\.?\d+([eE][-+]?\d\d?)?|\d+,\d\d?)", digits):
        sys.exit(f"sales.csv:{line}: cannot read {cell!r} as a number; write it like 1234.50")
    return Decimal(digits.replace(",", "."))


def main() -> None:
    revenue: dict[str, Decimal] = {}
    spellings: dict[str, str] = {}  # "EAST" and "East." count as the "East" that came first
    text = unicodedata.normalize("NFKC", read_text("sales.csv"))
    for line, (region, units, price) in read_sales(text):
        if not region:
            sys.exit(f"sales.csv:{line}: the region is empty; fill it in or remove the row")
        region = spellings.setdefault(region.casefold().rstrip("."), region)
        revenue[region] = revenue.get(region, 0) + number(units, line) * number(price, line)
    with open("summary.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["region", "revenue"])
        writer.writerows((region, f"{total:.2f}") for region, total in sorted(revenue.items()))


if __name__ == "__main__":
    main()
