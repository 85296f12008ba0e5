"""Installs clmath into .venv, with a CPU driver if there is no OpenCL device, and runs the example."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*arguments, **options):
    return subprocess.run([PYTHON, *arguments], **options).returncode


def install(requirement):
    print(f"Installing {requirement} into {ENVIRONMENT}", flush=True)
    if python("-m", "pip", "install", "--quiet", "--disable-pip-version-check", requirement, cwd=ROOT):
        sys.exit("pip failed; its message is above.")


def main():
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    install(".")
    if python("-I", "-c", "import clmath; clmath.default_queue()", capture_output=True):
        print("No OpenCL device was found, so the example runs on a CPU driver.")
        if sys.platform == "linux" and not shutil.which("gcc"):  # or the driver ends the process
            sys.exit("That driver links its kernels with gcc's files. On Debian: apt install gcc libc6-dev")
        install(".[cpu]")
    return python(ROOT / "examples" / "quickstart.py")


if __name__ == "__main__":
    sys.exit(main())
