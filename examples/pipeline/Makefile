# Each step runs in a sandbox of its own and sees only what its --in options name.
# Under `make -j` the two summaries run side by side. A failed step delivers nothing, so make stops.

out/report.md: out/by-region.csv out/by-product.csv report.py
	sbx-exec --in out/by-region.csv --in out/by-product.csv --export report.md -- python report.py

out/by-region.csv out/by-product.csv: out/by-%.csv: out/revenue.csv total.py
	sbx-exec --in out/revenue.csv --export by-$*.csv -- python total.py $*

out/revenue.csv: ../sales-summary/sales.csv revenue.awk
	sbx-exec --in $< --in revenue.awk --export revenue.csv -- \
	    sh -c 'awk -f revenue.awk sales.csv > revenue.csv'
