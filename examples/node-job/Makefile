out/results/report.json: best-sellers.js ../sales-summary/sales.csv
	sbx-exec --profile standard --in ../sales-summary/sales.csv -- node best-sellers.js
