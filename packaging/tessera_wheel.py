"""Packages an installation as a wheel, for pip (PEP 517) and for `cargo xtask dist`.

The wheel holds no Python. Its files go to the environment's bin/, lib/, include/, etc/ and share/,
so the environment is an installation.
"""

from __future__ import annotations

import argparse
import base64
import csv
import hashlib
import io
import os
import re
import shutil
import stat
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
VERSION = re.findall(r'^version = "(.+)"', (SOURCE / "Cargo.toml").read_text(), re.MULTILINE)[0]
NAME = f"tessera_mpi-{VERSION}"
TAG = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())
METADATA = f"""Metadata-Version: 2.1
Name: tessera-mpi
Version: {VERSION}
Summary: An MPI 5.0 library, with its launcher, compiler wrappers and headers
License: Apache-2.0 OR MIT
"""
WHEEL = f"Wheel-Version: 1.0\nGenerator: tessera_wheel\nRoot-Is-Purelib: false\nTag: {TAG}\n"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    if not shutil.which("cargo"):
        raise SystemExit("tessera-mpi is built with Rust, but cargo is not on PATH")
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run(["cargo", "xtask", "install", "--prefix", prefix], cwd=SOURCE, check=True)
        return package(Path(prefix), Path(wheel_directory)).name


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    """Lets pip resolve requirements before the long build."""
    folder = Path(metadata_directory, f"{NAME}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(METADATA)
    return folder.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    archive = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "PKG-INFO").write_text(METADATA)
        options = [f"--prefix={NAME}/", f"--add-file={scratch}/PKG-INFO", f"--output={archive}"]
        subprocess.run(["git", "archive", *options, "HEAD"], cwd=SOURCE, check=True)
    return archive.name


def package(prefix: Path, output: Path) -> Path:
    wheel = output / f"{NAME}-{TAG}.whl"
    record = io.StringIO()
    with zipfile.ZipFile(wheel, "w") as archive:

        def add(name: str, content: bytes, mode: int = 0o644) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | stat.S_IMODE(mode)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            csv.writer(record).writerow([name, f"sha256={digest}", len(content)])

        for file in sorted(path for path in prefix.rglob("*") if path.is_file()):
            add(f"{NAME}.data/data/{file.relative_to(prefix)}", without_link(file), file.stat().st_mode)
        add(f"{NAME}.dist-info/METADATA", METADATA.encode())
        add(f"{NAME}.dist-info/WHEEL", WHEEL.encode())
        add(f"{NAME}.dist-info/RECORD", f"{record.getvalue()}{NAME}.dist-info/RECORD,,\r\n".encode())
    return wheel


def without_link(file: Path) -> bytes:
    """A wheel holds no symbolic links, and a copy of a library would be a second MPI in one process."""
    if not file.is_symlink() or ".so" not in file.suffixes:
        return file.read_bytes()
    target = os.readlink(file)
    if file.suffix == ".so":  # Only the linker reads this name.
        return f"INPUT({target})\n".encode()
    with tempfile.TemporaryDirectory() as scratch:
        forwarder = Path(scratch, file.name)
        needs_target = [f"-L{file.parent}", "-Wl,--no-as-needed", f"-l:{target}", "-Wl,-rpath,$ORIGIN"]
        empty_library = ["cc", "-shared", "-nostdlib", "-xc", os.devnull, f"-Wl,-soname,{file.name}"]
        subprocess.run([*empty_library, *needs_target, "-o", str(forwarder)], check=True)
        return forwarder.read_bytes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    print(package(arguments.prefix, arguments.output))
