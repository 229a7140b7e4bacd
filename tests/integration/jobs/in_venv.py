# Checks that it and its child interpreter run in a virtual environment.
import subprocess
import sys
import sysconfig
assert sys.prefix != sys.base_prefix, "not in a virtual environment"
assert sysconfig.get_path("purelib") in sys.path, "venv site-packages missing from sys.path"
child = subprocess.check_output([sys.executable, "-c", "import sys; print(sys.prefix)"], text=True)
assert child.strip() == sys.prefix
with open("/out/summary.csv", "w") as f:
    f.write(f"prefix\n{sys.prefix}\n")
