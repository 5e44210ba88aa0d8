"""Brings the links in a folder of lessons up to date after an edit.

A link is a hash, and the comment beside it says which file is meant:

    fixes:
      - 0000 # postmortem-twilio-billing.md

Mending a link renames the file that holds it, so each file is done after those that it links to.

    python3 examples/relink.py examples/library
"""

import argparse
import re
import shutil
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

LINK = re.compile(r"^( *- )[0-9a-f]+ # (\S+\.md)$", re.MULTILINE)


def name_of(path: Path) -> str:
    named = subprocess.run(["cairn", "name", path], stdout=subprocess.PIPE, text=True, check=False)
    if named.returncode != 0:
        sys.exit(f"{path} could not be named")
    return named.stdout.split()[0]


def relink(folder: Path) -> None:
    texts = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
    if not texts:
        sys.exit(f"{folder} holds no .md files")
    targets = {file: {link[2] for link in LINK.finditer(text)} for file, text in texts.items()}
    for file, linked in targets.items():
        if missing := sorted(linked - texts.keys()):
            sys.exit(f"{file} links to {', '.join(missing)}, which is not in {folder}")
    try:
        order = list(TopologicalSorter(targets).static_order())
    except CycleError as error:
        sys.exit(f"Hashes cannot link in a circle. Remove one of: {' <- '.join(error.args[1])}")

    names: dict[str, str] = {}
    for file in order:
        text = LINK.sub(lambda link: f"{link[1]}{names[link[2]]} # {link[2]}", texts[file])
        if text != texts[file]:
            (folder / file).write_text(text, encoding="utf-8")
            print(f"relinked {file}")
        names[file] = name_of(folder / file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Brings the links between lessons up to date.")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if shutil.which("cairn") is None:
        sys.exit("cairn is not on PATH. Build it, and add target/debug to PATH.")
    relink(arguments.folder)
