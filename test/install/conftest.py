"""Installs the package in fresh environments, as its users do: `make test-install`.

wheel   the one in dist, for Python 3.12
git     the last commit, by a git URL, for the Python that runs these tests
"""

import os
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PYTHON_OF_WHEELS = Path(sys.prefix).with_name("venv-3.12") / "bin/python"


@dataclass
class Environment:
    folder: Path

    @property
    def python(self):
        return self.folder / "bin/python"

    @property
    def site(self):
        (site,) = self.folder.glob("lib/python*/site-packages")
        return site

    def run(self, *command):
        """With an empty home, and no variable that leads to the checkout or to its tools."""
        home = self.folder / "home"
        home.mkdir(exist_ok=True)
        variables = {"HOME": home, "PATH": f"{self.folder}/bin:{os.defpath}", "LANG": "C.UTF-8"}
        done = subprocess.run(command, cwd=home, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def install(python, requirement, folder):
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    pip = [PYTHON_OF_WHEELS, "-m", "pip", "--python", folder / "bin/python"]
    reader_of_examples = "markdown-it-py"
    subprocess.run([*pip, "install", "--no-compile", requirement, reader_of_examples], check=True)
    return Environment(folder)


@pytest.fixture(scope="session")
def wheel_file():
    (file,) = ROOT.glob("dist/tilewright-*.whl")
    return file


@pytest.fixture(scope="session")
def wheel(wheel_file, tmp_path_factory):
    return install(PYTHON_OF_WHEELS, wheel_file, tmp_path_factory.mktemp("wheel") / "énv 1")


@pytest.fixture(scope="session")
def git(tmp_path_factory):
    """It also sees PyTorch and Triton where they are installed already, as they take gigabytes."""
    environment = install(sys.executable, f"git+{ROOT.as_uri()}", tmp_path_factory.mktemp("git"))
    (environment.site / "peers.pth").write_text(sysconfig.get_path("purelib"))
    return environment


@pytest.fixture(params=["wheel", "git"])
def installed(request):
    return request.getfixturevalue(request.param)
