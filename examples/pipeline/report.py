"""by-region.csv and by-product.csv -> report.md"""
import csv

with open("report.md", "w") as report:
    for column in ("region", "product"):
        print(f"## Revenue by {column}\n", file=report)
        with open(f"by-{column}.csv", newline="") as source:
            for row in csv.DictReader(source):
                print(f"- {row[column]}: {row['revenue']}", file=report)
        print(file=report)
