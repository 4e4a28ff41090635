"""Installs sidelong into .venv, with the build of PyTorch that suits this machine.

    python3 install.py [EXTRA ...] [--torch pypi|conda-forge|cpu-index]

On Linux, pip's own PyTorch brings over 4 GB of libraries for NVIDIA's GPUs. A machine that has none gets a
build for processors instead. This file needs only the standard library.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# A wheel that is imported before PyTorch would load the system's C++ library, which may be too old for it.
RUNTIME_FIRST = 'import ctypes, sys; ctypes.CDLL(sys.base_prefix + "/lib/libstdc++.so.6")\n'


def conda() -> str:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), "")


def route() -> str:
    """Where PyTorch comes from."""
    if platform.system() == "Darwin" and platform.machine() == "x86_64":
        return "conda-forge"  # PyTorch's own wheels for Intel Macs ended with 2.2
    if platform.system() != "Linux" or shutil.which("nvidia-smi"):
        return "pypi"
    return "conda-forge" if conda() else "cpu-index"


def run(*words: object, **environment: str) -> None:
    subprocess.run([str(word) for word in words], check=True, env={**os.environ, **environment})


def conda_python(prefix: Path) -> Path:
    """A Python that has PyTorch. OpenBLAS stands in for MKL, which is far larger."""
    if not conda():
        sys.exit(
            "This needs conda, mamba or micromamba. Install Miniforge from conda-forge.org, and run again."
        )
    python = prefix / ("python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        packages = ("python=3.12", "pytorch>=2.6", "pytorch=*=cpu_generic*", "torchvision=*=cpu*")
        with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
            options = (
                "--yes",
                "--quiet",
                "--prefix",
                prefix,
                "--override-channels",
                "--channel",
                "conda-forge",
            )
            run(conda(), "create", *options, *packages, CONDA_PKGS_DIRS=downloads)
    return python


def install(folder: Path, source: str, extras: "list[str]") -> None:
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    pip = (python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-cache-dir")
    if not python.exists():
        print(f"Installing PyTorch from {source}, then sidelong. This takes a few minutes.", flush=True)
        if source == "conda-forge":
            folder.mkdir(exist_ok=True)
            run(conda_python(folder / "conda"), "-m", "venv", "--system-site-packages", folder)
            for packages in folder.glob("lib/python*/site-packages") if platform.system() == "Linux" else ():
                (packages / "conda_runtime.pth").write_text(RUNTIME_FIRST)
        elif sys.version_info < (3, 11):  # noqa: UP036
            sys.exit(f"sidelong needs Python 3.11 or later, and this is {platform.python_version()}.")
        else:
            run(sys.executable, "-m", "venv", folder)
    if source == "cpu-index":
        try:
            run(*pip, "--retries", 1, "--index-url", CPU_INDEX, "torch", "torchvision")
        except subprocess.CalledProcessError:
            print(
                f"{CPU_INDEX} cannot be used, so PyTorch comes from PyPI, with its GPU libraries.", flush=True
            )
    run(*pip, f"{HERE}[{','.join(extras)}]" if extras else HERE)


def main() -> None:
    parser = argparse.ArgumentParser(description="Install sidelong into .venv.")
    parser.add_argument("extras", nargs="*", help="optional parts, such as slides or cluster")
    parser.add_argument(
        "--torch", choices=("pypi", "conda-forge", "cpu-index"), help="where PyTorch comes from"
    )
    asked = parser.parse_args()
    try:
        install(HERE / ".venv", asked.torch or route(), asked.extras)
    except subprocess.CalledProcessError as error:
        advice = "Put right what it says above and run again, or choose another source with --torch."
        sys.exit(f"This step failed: {' '.join(error.cmd)}\n{advice}")


if __name__ == "__main__":
    main()
