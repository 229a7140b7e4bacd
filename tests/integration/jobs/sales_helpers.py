# Helper module for sibling_import.py; not a job.
import csv


def total_revenue(path):
    with open(path, newline="", encoding="utf-8") as f:
        return sum(int(r["units"]) * float(r["price"]) for r in csv.DictReader(f))
