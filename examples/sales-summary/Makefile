# There is no csv.toml here, so the built-in `csv` applies. Add that file to change its limits.
out/summary.csv: job.py sales.csv
	sbx-exec --profile csv.toml -- python job.py
