# Totals revenue with a default-sized multiprocessing.Pool.
import csv
import multiprocessing


def revenue(row):
    return int(row["units"]) * float(row["price"])


if __name__ == "__main__":
    with open("/in/sales.csv", newline="", encoding="utf-8") as f:
        rows = list(csv.DictReader(f))
    with multiprocessing.Pool() as pool:
        total = sum(pool.map(revenue, rows))
    with open("/out/summary.csv", "w") as f:
        f.write(f"total\n{total:.2f}\n")
