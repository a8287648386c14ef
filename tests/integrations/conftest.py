"""A workspace of a posewright that is installed outside the checkout, as a user has it."""

import ipaddress
import json
import os
import shutil
import signal
import site
import subprocess
import sys
import time
import venv
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

from pipeline.config.presets import overlay

ROOT = Path(__file__).parents[2]
MARK = "POSEWRIGHT_TEST_WORKSPACE"

SMALL = {"inputs": {"size": [32, 24]}}
QUICK = {
    "mannequins": {"train_outfits": 12, "test_outfits": 3, "views": 2, "size": [64, 48]},
    "data": {"validation": 0.2, "photos_per_shard": 8},
    "annotator": {"height": 56, "samples": 8, "steps": 2},
    "casd": SMALL
    | {"training": {"steps": 42, "batch": 4, "vgg_from": 0.5, "adversarial_from": 0.5}},
    "scagan": SMALL,
    "pctnet": {"training": {"steps": 10}},
    "isnet": {"training": {"steps": 10}, "network": {"downsamplings": 3, "upsamplings": 2}},
    "evaluation": {"size": [32, 24], "export": True},
    "compute": {"checkpoint_every": 3, "device": "cpu"},
    "tracking": {"log_every": 3, "validate_every": 21},
}


@cache
def without_network():
    """A command prefix that leaves only loopback, where the system allows that."""
    prefix = [
        "unshare",
        "--map-root-user",
        "--net",
        sys.executable,
        str(ROOT / "tests/loopback.py"),
    ]
    works = shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0
    return prefix if works else []


@dataclass
class Workspace:
    folder: Path
    python: Path

    @property
    def code(self):
        return Path(YAML().load(self.folder / "dvc.yaml")["vars"][0]["code"])

    def set(self, changes):
        file = self.folder / "params.yaml"
        YAML().dump(overlay(YAML(typ="safe").load(file), changes), file)

    def start(self, *command, offline=False):
        """In a process group of its own, as in a terminal."""
        if offline and not without_network():
            pytest.skip("this system has no network namespaces for this user")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))}
        return subprocess.Popen(
            [*(without_network() if offline else []), *map(str, command)],
            cwd=self.folder,
            env=inherited | {MARK: str(self.folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell has its background jobs, such as this one may be, ignore Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *command, fails=False, offline=False):
        process = self.start(*command, offline=offline)
        output = process.communicate(timeout=900)[0]
        assert bool(process.returncode) == fails, output
        return output

    def dvc(self, *arguments):
        return self.python, "-m", "dvc", *arguments

    def repro(self, *targets, **options):
        return self.run(*self.dvc("repro", *targets), **options)

    def posewright(self, *arguments, **options):
        return self.run(self.python.with_name("posewright"), *arguments, **options)

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def weights(self, model):
        return (self.folder / "models" / model / "model.safetensors").read_bytes()

    def run_name(self, model):
        return self.json(f"models/{model}/config.json")["origin"]["run"]

    def processes(self):
        """All that this workspace's commands started. Ray's workers overwrite their variables."""
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(MARK) == str(self.folder):
                    found |= {process, *process.children(recursive=True)}
        return found

    def addresses_beyond_loopback(self):
        found = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                for connection in process.net_connections():
                    address = ipaddress.ip_address(connection.laddr.ip.removeprefix("::ffff:"))
                    found += [] if address.is_loopback else [(process.name(), connection)]
        return found

    def end_processes(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()

    def wait_for(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    """Installs posewright from a source into a new environment, and runs `posewright init`."""
    made = []

    def make(source):
        root = tmp_path_factory.mktemp("user") / "a b"
        venv.create(root / "venv")
        # The libraries are borrowed from this environment.
        packages = next(root.glob("venv/lib/python*/site-packages"))
        (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
        space = Workspace(root, root / "venv/bin/python")
        options = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
        space.run(space.python, "-m", "pip", "install", *options, source)
        space.posewright("init", "work")
        made.append(Workspace(root / "work", space.python))
        made[-1].set(QUICK)
        return made[-1]

    yield make
    for space in made:
        space.end_processes()


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT
    subprocess.run(command, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def finished(new_workspace, wheel, pretrained):
    """After a whole `dvc repro`, with no network where that can be had."""
    space = new_workspace(wheel)
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    space.run("git", *author, "commit", "--allow-empty", "--no-gpg-sign", "--message", "Start")
    space.output = space.repro(offline=bool(without_network()))
    return space


@pytest.fixture
def copy(finished, tmp_path):
    """A copy of the finished workspace that a test may change."""
    space = Workspace(shutil.copytree(finished.folder, tmp_path / "work"), finished.python)
    yield space
    space.end_processes()
