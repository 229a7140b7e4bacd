# Counts rows per region with asyncio tasks, a worker thread and a timeout.
import asyncio
import csv


def load():
    with open("/in/sales.csv", newline="", encoding="utf-8") as f:
        return list(csv.DictReader(f))


async def count(rows, region):
    await asyncio.sleep(0.01)
    return region, sum(r["region"] == region for r in rows)


async def main():
    rows = await asyncio.to_thread(load)
    regions = sorted({r["region"] for r in rows})
    return await asyncio.wait_for(asyncio.gather(*(count(rows, r) for r in regions)), 10)


with open("/out/summary.csv", "w", newline="") as f:
    csv.writer(f).writerows([("region", "rows"), *asyncio.run(main())])
