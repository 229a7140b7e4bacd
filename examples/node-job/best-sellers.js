// Ranks the products by units sold: sales.csv -> results/report.json
const fs = require("node:fs");

const [header, ...rows] = fs.readFileSync("sales.csv", "utf8").trim().split(/\r?\n/)
  .map((line) => line.split(","));
const sold = new Map();
for (const row of rows) {
  const product = row[header.indexOf("product")];
  sold.set(product, (sold.get(product) ?? 0) + Number(row[header.indexOf("units")]));
}
const ranking = [...sold].map(([product, units]) => ({ product, units }))
  .sort((a, b) => b.units - a.units);

fs.mkdirSync("results", { recursive: true });
fs.writeFileSync("results/report.json", JSON.stringify(ranking, null, 2) + "\n");
