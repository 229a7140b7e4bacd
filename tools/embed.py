#!/usr/bin/env python3
"""Embed files in the executable: embed.py OUTPUT.cpp FILE...

Each FILE becomes `std::string_view sbx::embedded::NAME()`, where NAME is its base name with
every other character than letters and digits replaced by `_`. Callers declare what they use.
"""
import re
import sys
from pathlib import Path


def accessor(path: Path) -> str:
    name = re.sub(r"[^A-Za-z0-9]", "_", path.name)
    data = path.read_bytes()
    literal = "".join(f"\\{byte:03o}" for byte in data)
    return f'std::string_view {name}() {{ return {{"{literal}", {len(data)}}}; }}\n'


def main() -> None:
    output, *sources = map(Path, sys.argv[1:])
    body = "".join(map(accessor, sources))
    output.write_text(f"#include <string_view>\nnamespace sbx::embedded {{\n{body}}}\n")


if __name__ == "__main__":
    main()
