"""Install rtm-napari into .venv and start it. Needs only Python 3.11 to 3.14.

python start.py [FOLDER]       open napari on the sample, or on a folder of images or a project
python start.py test [ARGS]    run the tests; ARGS go to pytest
"""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
RTM = SCRIPTS / ("rtm.exe" if os.name == "nt" else "rtm")

OLDEST, NEWEST = (3, 11), (3, 14)
"""The Pythons for which onnxruntime has builds."""

WINDOW_PACKAGES = [
    *("libgl1", "libegl1", "libglx-mesa0", "libgl1-mesa-dri", "libglib2.0-0", "libdbus-1-3"),
    *("libxkbcommon-x11-0", "libxcb-cursor0", "libxcb-icccm4", "libxcb-keysyms1", "libxcb-shape0"),
    *("libxcb-xinerama0", "libxcb-image0", "libxcb-render-util0", "libxcb-randr0"),
    *("libfontconfig1", "fonts-dejavu-core"),
]
VIRTUAL_SCREEN_PACKAGES = ["xvfb", "xauth"]


def run(*command, **options):
    """Run a step that the rest depends on. If it fails it has said why, so stop with its status."""
    status = subprocess.call(command, **options)
    if status:
        sys.exit(status)


def has_screen():
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def missing_packages(wanted):
    """Those that are neither installed nor provided by a renamed package, such as libglib2.0-0t64."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"]
    present = set()
    for line in subprocess.check_output(query, text=True).splitlines():
        status, *names = re.split(r"[ ,]+", line)
        if status == "installed":
            present.update(names)
    return [name for name in wanted if name not in present]


def root_prefix():
    """What to put before a command to run it as root without a prompt, or None if nothing will do."""
    if os.geteuid() == 0:
        return []
    if shutil.which("sudo") and subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode == 0:
        return ["sudo", "-n"]
    return None


def install_system_packages(wanted):
    """On Debian and Ubuntu, install what is missing, or stop with the line that does."""
    if not (shutil.which("dpkg-query") and shutil.which("apt-get")):
        return
    if importlib.util.find_spec("ensurepip") is None:
        wanted = [*wanted, f"python3.{sys.version_info.minor}-venv"]
    missing = missing_packages(wanted)
    if not missing:
        return
    prefix = root_prefix()
    if prefix is None:
        line = f"sudo apt-get update && sudo apt-get install -y {' '.join(missing)}"
        sys.exit(f"Some system packages are missing. Run this line, then start again:\n\n    {line}\n")
    apt = [*prefix, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.call([*apt, "update"])  # One unreachable source fails this, yet the install may work.
    run(*apt, "install", "-y", "--no-install-recommends", *missing)


def made_by_this_python():
    """Whether .venv was made for this version, and still runs this very Python. An upgrade breaks either."""
    try:
        made_for = re.search(
            r"^version\w* = (\d+)\.(\d+)", (ENVIRONMENT / "pyvenv.cfg").read_text("utf-8"), re.M
        )
        runs = subprocess.check_output([PYTHON, "-c", "import sys; print(sys.version)"], text=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return (
        bool(made_for)
        and tuple(map(int, made_for.groups())) == sys.version_info[:2]
        and runs.strip() == sys.version
    )


def install(extra):
    """Install the checkout with an extra, unless that was done for this pyproject.toml in this place."""
    stamp = ENVIRONMENT / f"installed-{extra}"
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    usable = made_by_this_python()
    if usable and stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    if not usable:
        venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt")
    if not any(SCRIPTS.glob("pip*")):
        run(PYTHON, "-m", "ensurepip", "--default-pip", stdout=subprocess.DEVNULL)
    # An older wheel is better than a newer release that would have to be compiled here.
    pip = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary"]
    run(*pip, "-e", f".[{extra}]", cwd=ROOT)
    stamp.write_text(digest)


def run_tests(arguments):
    screen = has_screen()
    install_system_packages(WINDOW_PACKAGES + ([] if screen else VIRTUAL_SCREEN_PACKAGES))
    if not screen and not shutil.which("xvfb-run"):
        sys.exit("The tests open real windows, and there is no screen. Install Xvfb with xvfb-run.")
    install("dev")
    virtual_screen = [] if screen else ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"]
    run(*virtual_screen, PYTHON, "-m", "pytest", *arguments, cwd=ROOT)


def run_app(arguments):
    """With no screen, `rtm open` runs the sample from the command line, which needs no Qt libraries."""
    install_system_packages(WINDOW_PACKAGES if has_screen() else [])
    install("gui,formats")
    run(RTM, "open", *arguments)


def check_python():
    """Stop here, rather than after minutes of pip, if onnxruntime has no build for this Python."""
    bits = 64 if sys.maxsize > 2**32 else 32
    if not OLDEST <= sys.version_info[:2] <= NEWEST or sys.implementation.name != "cpython" or bits != 64:
        wanted = "{}.{} to {}.{}".format(*OLDEST, *NEWEST)
        found = "{}-bit {} {}.{}".format(bits, sys.implementation.name, *sys.version_info[:2])
        sys.exit(f"rtm-napari needs 64-bit Python {wanted}, and this is {found}. Run start.py with another.")


def main(arguments):
    check_python()
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
    elif arguments[:1] == ["test"]:
        run_tests(arguments[1:])
    else:
        run_app(arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
