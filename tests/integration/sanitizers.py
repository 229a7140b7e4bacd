"""Collects the reports of sanitized programs; tests/sanitized/shim.cpp is the other end."""
import os
import struct

LOG_BYTES = 8 + (1 << 20)


class SanitizerLog:
    def __init__(self, caller):
        self._path = caller.write(caller.base / "sanitizer.log", b"")
        os.truncate(self._path, LOG_BYTES)
        caller.env["SBX_TEST_SANITIZER_LOG"] = str(self._path)

    def take(self):
        """What was reported since the last call."""
        with self._path.open("r+b") as log:
            used, = struct.unpack("Q", log.read(8))
            text = log.read(used).decode(errors="replace")
            log.seek(0)
            log.write(bytes(8))
        return text
