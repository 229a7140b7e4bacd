# Any Python that has pandas, matplotlib and openpyxl: make PYTHON=.venv/bin/python
PYTHON = /usr/bin/python3

out/monthly.png: monthly.py report.toml ../sales-summary/sales.csv
	sbx-exec --profile report.toml --in ../sales-summary/sales.csv -- $(PYTHON) monthly.py
