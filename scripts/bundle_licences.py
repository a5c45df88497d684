"""Write the license texts of the bundled data and the linked crates to licences/."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
OUTPUT = ROOT / "licences/crates.txt"
SPDX = "0.13.8"
NOTICE = re.compile(r"(?i)licen[cs]e|copying|notice")


def read_spdx_text(license_id):
    """Read the standard text of `license_id` from the crate `spdx`."""
    subprocess.run(
        ["cargo", "info", f"spdx@{SPDX}"],
        check=True,
        capture_output=True,
        cwd=tempfile.gettempdir(),
    )
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    path = next(cargo_home.glob(f"registry/src/*/spdx-{SPDX}/src/text/licenses/{license_id}"))
    # Each file contains one Rust raw string literal.
    return path.read_text(encoding="utf-8").strip().removeprefix('r#"').removesuffix('"#').strip()


def list_linked_crates():
    """List the crates that the extension module links on any platform."""
    tree = "cargo tree --locked --package motifscan-bindings --target all --edges normal,no-proc-macro --prefix none"
    tree_output = subprocess.check_output(tree.split(), cwd=ROOT, text=True)
    linked = {tuple(line.split()[:2]) for line in tree_output.splitlines()}
    metadata = subprocess.check_output(
        ["cargo", "metadata", "--locked", "--format-version=1"], cwd=ROOT
    )
    packages = json.loads(metadata)["packages"]
    return [
        package
        for package in packages
        if package["source"] and (package["name"], f"v{package['version']}") in linked
    ]


def read_notices(crate):
    """Read the notices of `crate` and its vendored C libraries. Prefer MIT if dual-licensed."""
    directory = Path(crate["manifest_path"]).parent
    paths = [
        path for path in sorted([*directory.glob("*"), *directory.glob("*/*")]) if path.is_file()
    ]
    paths = [path for path in paths if NOTICE.match(path.name)]
    if any(path.name.upper().startswith("LICENSE-MIT") for path in paths):
        paths = [path for path in paths if "APACHE" not in path.name.upper()]
    # zstd is offered under BSD or GPL, and we take BSD.
    texts = (path.read_text(encoding="utf-8").strip() for path in paths)
    return [text for text in texts if not text.startswith("GNU GENERAL")]


def format_notices():
    heading = "motifscan's extension module links these Rust crates. scripts/bundle_licences.py writes this file.\n"
    parts = [heading]
    for crate in list_linked_crates():
        title = f"{crate['name']} {crate['version']} ({crate['license']})"
        owners = ", ".join(crate["authors"]) or f"the authors of {crate['name']}"
        first_choice = crate["license"].split(" OR ")[0]
        texts = read_notices(crate) or [
            read_spdx_text(first_choice).replace("<year> <copyright holders>", owners)
        ]
        parts.append("\n\n".join(["=" * 80 + "\n" + title, *texts]) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    OUTPUT.write_text(format_notices(), encoding="utf-8")
    for license_id in ("CC-BY-4.0", "WTFPL"):
        OUTPUT.with_name(f"{license_id}.txt").write_text(
            read_spdx_text(license_id) + "\n", encoding="utf-8"
        )
