"""Runs clang-tidy on sources of a finished build.

usage: tidy.py BUILD FILE...

Most of the time goes into headers, so the sources that the build compiles as one batch are checked as one.
They are pasted together, since some checks pass over included files. A source that is compiled several
times, such as a kernel, is checked once. What has passed is checked again only after the build has
recompiled it or the checks have changed.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Batch:
    sources: list[Path]
    # Both are None for a source that this build leaves out. clang-tidy then borrows a neighbour's flags.
    flags: list[str] | None = None
    object_file: Path | None = None


def compiled_batches(build: Path) -> list[Batch]:
    batches = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]), shlex.split(entry["command"])
        is_unity = file.parent.name == "Unity"
        names = re.findall(r'#include "(.*)"', file.read_text()) if is_unity else [file]
        output = words.index("-o")
        sources = [Path(name).resolve() for name in names]
        # Clang does not know GCC's options for its register allocator.
        flags = [word for word in words[:output] if not word.startswith("-fira-")]
        batches.append(Batch(sources, flags, Path(entry["directory"], words[output + 1])))
    return batches


def cover(sources: list[Path], compiled: list[Batch]) -> list[Batch]:
    """Batches that hold each of the sources once."""
    left = set(sources)
    batches = []
    for batch in compiled:
        if members := [source for source in batch.sources if source in left]:
            batches.append(Batch(members, batch.flags, batch.object_file))
            left -= set(members)
    return batches + [Batch([source]) for source in sorted(left)]


def has_passed(stamp: Path, batch: Batch) -> bool:
    if batch.object_file is None or not stamp.exists() or not batch.object_file.exists():
        return False
    return all(
        stamp.stat().st_mtime > path.stat().st_mtime for path in (batch.object_file, Path(".clang-tidy"))
    )


def check(batch: Batch, folder: Path) -> bool:
    pasted = folder / batch.sources[0].relative_to(Path.cwd())
    stamp = pasted.with_suffix(".passed")
    if has_passed(stamp, batch):
        return True
    texts = [source.read_text() for source in batch.sources]
    pasted.parent.mkdir(parents=True, exist_ok=True)
    pasted.write_text("".join(texts))

    command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy"]
    command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-unused-command-line-argument"]
    if batch.flags is None:
        command += ["-p", str(folder), str(batch.sources[0])]
    else:
        command += [str(pasted), "--", *batch.flags[1:], *(f"-iquote{path.parent}" for path in batch.sources)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
        return True
    places = [
        f"{source}:{line + 1}"
        for source, text in zip(batch.sources, texts, strict=True)
        for line in range(text.count("\n"))
    ]
    print(
        re.sub(rf"{re.escape(str(pasted))}:(\d+)", lambda at: places[int(at[1]) - 1], result.stdout),
        flush=True,
    )
    return False


def main() -> int:
    build, *sources = (Path(name).resolve() for name in sys.argv[1:])
    batches = cover(sources, compiled_batches(build))
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    database = [
        {"directory": str(build), "file": str(source), "arguments": [*batch.flags, str(source)]}
        for batch in batches
        if batch.flags is not None
        for source in batch.sources
    ]
    (folder / "compile_commands.json").write_text(json.dumps(database))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda batch: check(batch, folder), batches))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} batches are clean, which hold {len(sources)} files")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
