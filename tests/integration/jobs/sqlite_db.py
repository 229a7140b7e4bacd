# Loads the sales into an SQLite file in WAL mode, which locks and maps it, and queries that.
import csv
import sqlite3
import tempfile

with tempfile.TemporaryDirectory() as directory, open("sales.csv", newline="") as source:
    database = sqlite3.connect(f"{directory}/sales.db")
    assert database.execute("pragma journal_mode=wal").fetchone() == ("wal",)
    database.execute("create table sales(date, region, product, units integer, price real)")
    with database:
        database.executemany("insert into sales values (?,?,?,?,?)", list(csv.reader(source))[1:])
    rows = database.execute("select region, sum(units) from sales group by 1").fetchall()
with open("summary.csv", "w", newline="") as target:
    csv.writer(target).writerows([("region", "units"), *rows])
