# Prints and writes non-ASCII text with the default encoding and locale.
import csv
import locale
locale.setlocale(locale.LC_ALL, "")
with open("/in/sales.csv", newline="") as f:
    products = sorted({r["product"] for r in csv.DictReader(f)})
print("✅ Products:", ", ".join(products), "€")
with open("/out/summary.csv", "w") as f:
    f.write("product\n" + "\n".join(products) + "\n")
