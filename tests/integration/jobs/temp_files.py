# Stages a result through tempfile and a hard-coded /tmp path, then moves it to /out.
import os
import shutil
import tempfile
with tempfile.TemporaryDirectory() as d, tempfile.TemporaryFile() as t:
    t.write(b"x" * 4096)
    size = os.path.getsize(shutil.copy2("/in/sales.csv", d))
with open("/tmp/summary.csv", "w") as f:
    f.write(f"bytes\n{size}\n")
shutil.move("/tmp/summary.csv", "/out/summary.csv")
