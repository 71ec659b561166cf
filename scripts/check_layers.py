#!/usr/bin/env python3
"""Checks that includes point only down the layers, and that what is private stays so.

Usage, from the top of the repository: scripts/check_layers.py FILE...
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Whose headers each directory may include, besides its own.
BELOW: dict[str, set[str]] = {
    "examples": {"app", "server", "runtime"},
    "app": {"config", "handlers", "server", "runtime"},
    "handlers": {"server", "runtime"},
    "server": {"runtime"},
    "runtime": set(),
    "config": set(),
}
# These are written as a user's code would be.
PUBLIC_HEADERS_ONLY = {"examples", "handlers"}
# Besides weft's own, a public header may include only those of the standard library and the C library.
STANDARD_HEADER = re.compile(r"[a-z_]+|(errno|poll|signal|unistd|(arpa|netinet|sys)/\w+)\.h")

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def is_public(file: Path) -> bool:
    return file.parts[1:2] == ("include",)


def resolve(name: str, includer: Path) -> Path | None:
    """The project's file that an include names, if it names one."""
    for directory in (includer.parent, Path(), *(Path(layer, "include") for layer in BELOW)):
        if (directory / name).is_file():
            return Path(os.path.normpath(directory / name))
    return None


def objection(includer: Path, name: str) -> str | None:
    layer = includer.parts[0]
    header = resolve(name, includer)
    if header is None:
        exposed = is_public(includer) and not STANDARD_HEADER.fullmatch(name)
        return "a public header may not expose a dependency" if exposed else None
    owner = header.parts[0]
    if owner != layer and owner not in BELOW[layer]:
        return f"{layer}/ may not depend on {owner}/"
    if is_public(header):
        return None
    if is_public(includer):
        return "a public header may not include a private one"
    if owner != layer and layer in PUBLIC_HEADERS_ONLY:
        return f"{layer}/ may use only public headers"
    return None


def violations(file: Path) -> Iterator[str]:
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        if (include := INCLUDE.match(line)) and (reason := objection(file, include[1])):
            yield f"{file}:{number}: {include[1]}: {reason}"


def main() -> int:
    files = [file for file in map(Path, sys.argv[1:]) if file.parts[0] in BELOW]
    found = [violation for file in files for violation in violations(file)]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
