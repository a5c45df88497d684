import importlib.metadata
import re

import bundle_licences


def test_package_contains_license_of_every_linked_crate():
    actual = re.findall(r"^={80}\n(\S+) (\S+)", bundle_licences.OUTPUT.read_text(), re.M)
    assert actual == [
        (crate["name"], crate["version"]) for crate in bundle_licences.list_linked_crates()
    ]
    files = {path.name for path in importlib.metadata.files("motifscan-rs")}
    assert {"LICENSE", "crates.txt", "CC-BY-4.0.txt"} <= files
