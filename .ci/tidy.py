"""Runs clang-tidy on sources of a finished build.

usage: tidy.py BUILD FILE...

A source that the build compiles several times, such as a kernel, is checked once. One that has passed is
checked again only after the build has recompiled it or the checks have changed.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Entry = dict[str, str]


def object_file(entry: Entry) -> Path:
    words = shlex.split(entry["command"])
    return Path(entry["directory"], words[words.index("-o") + 1])


def has_passed(stamp: Path, entry: Entry | None) -> bool:
    if entry is None or not stamp.exists() or not object_file(entry).exists():
        return False
    return all(
        stamp.stat().st_mtime > path.stat().st_mtime for path in (object_file(entry), Path(".clang-tidy"))
    )


def check(source: Path, folder: Path, entry: Entry | None) -> bool:
    stamp = folder / f"{source}.passed"
    if has_passed(stamp, entry):
        return True
    command = [
        "clang-tidy",
        "--quiet",
        "-p",
        str(folder),
        "--extra-arg=-Wno-unknown-warning-option",
        "--extra-arg=-Wno-unused-command-line-argument",
        str(source),
    ]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, flush=True)
        return False
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def main() -> int:
    build, *sources = map(Path, sys.argv[1:])
    entries: dict[Path, Entry] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        entries.setdefault(Path(entry["file"]).resolve(), entry)
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(list(entries.values())))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: check(source, folder, entries.get(source.resolve())), sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
