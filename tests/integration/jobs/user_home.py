# Records who and where the job ran: user, home, platform and a run id.
import getpass
import os
import platform
import uuid
from pathlib import Path
cache = Path.home() / ".cache" / "job"
cache.mkdir(parents=True, exist_ok=True)
info = {"user": getpass.getuser(), "home": Path.home(), "host": platform.node(),
        "platform": platform.platform(), "cpus": os.cpu_count(), "run": uuid.uuid4()}
Path("/out/summary.csv").write_text("key,value\n" + "".join(f"{k},{v}\n" for k, v in info.items()))
