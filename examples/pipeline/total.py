"""total.py COLUMN: revenue.csv -> by-COLUMN.csv"""
import csv
import sys
from collections import defaultdict
from decimal import Decimal

column = sys.argv[1]
totals: dict[str, Decimal] = defaultdict(Decimal)
with open("revenue.csv", newline="") as source:
    for row in csv.DictReader(source):
        totals[row[column]] += Decimal(row["revenue"])
with open(f"by-{column}.csv", "w", newline="") as target:
    csv.writer(target).writerows([(column, "revenue"), *sorted(totals.items())])
