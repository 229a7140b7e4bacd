# Writes a workbook with openpyxl and reads it back.
import csv
import tempfile

import openpyxl

book = openpyxl.Workbook()
with open("sales.csv", newline="") as source:
    for row in csv.reader(source):
        book.active.append(row)
with tempfile.NamedTemporaryFile(suffix=".xlsx") as file:
    book.save(file.name)
    rows = list(openpyxl.load_workbook(file.name).active.values)
with open("summary.csv", "w", newline="") as target:
    csv.writer(target).writerows(rows[:10])
