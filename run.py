"""Set up a virtual environment in .venv, then run the demo, the tests or any retinue command.

python run.py demo
python run.py test [pytest's options]
"""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def install(extra: str) -> None:
    """Install the checkout with an extra, unless that was done since the dependencies changed."""
    stamp, wanted = HOME / f"installed{extra}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {HOME} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True, symlinks=sys.platform != "win32")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}{extra}"]):
        sys.exit("The installation failed: see pip's message above.")
    stamp.write_bytes(wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("retinue needs Python 3.11 or newer.")
    if sys.argv[1:2] == ["test"]:
        install("[test]")
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", "-n", "auto", *sys.argv[2:]], cwd=ROOT))
    install("")
    sys.exit(subprocess.call([PYTHON, "-m", "retinue", *sys.argv[1:]]))
