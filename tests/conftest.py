"""Tests run offline, on random weights and a cache of their own, unless they ask for `real_weights`."""

import functools
import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import tymbal
from tymbal._common.errors import WeightsError
from tymbal.cli import main
from tymbal.nets import weights
from tymbal.nets.backbones import backbone
from tymbal.synthetic import write_examples

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# With PyTorch loaded, each full search for garbage visits a million objects. By default that took 3% of the time.
gc.set_threshold(50_000)

# The shell draws no window around each page, which halves the time of a test.
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
DOWNLOAD = weights._download
_WITHOUT = """
import contextlib, json, sys
modules, commands = json.loads(sys.argv[1])
sys.modules.update(dict.fromkeys(modules))
from tymbal.cli import main
for command in commands[:-1]:
    with contextlib.suppress(SystemExit):
        main(command)
main(commands[-1])
"""


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings that may lie beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no folder of real recordings beside the checkout")
    return folder


@pytest.fixture(scope="session")
def random_weights(tmp_path_factory):
    """Gives the file of a backbone's random weights, without its wide dense layers."""
    folder = tmp_path_factory.mktemp("weights")

    @functools.cache
    def write(net):
        import safetensors.torch
        import torch

        from tymbal.nets.trunk import build

        with torch.device("meta"):
            shapes = {name: value.shape for name, value in build(net).state_dict().items()}
        rng = torch.Generator().manual_seed(0)
        state = {
            name: torch.randn(shape, generator=rng) * (1.5 / shape[1:].numel()) ** 0.5
            if len(shape) > 1
            else torch.full(shape, float(name.endswith(("weight", "running_var"))))
            for name, shape in shapes.items()
            if shape.numel() < 1e7
        }
        safetensors.torch.save_file(state, folder / f"{net.name}.safetensors")
        return folder / f"{net.name}.safetensors"

    return write


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory, random_weights):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TYMBAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TYMBAL_DEVICE", os.environ.get("TYMBAL_DEVICE", "cpu"))  # many tests compare exact results
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path_factory.mktemp("assets")))
        patch.setattr(weights, "_download", random_weights)
        yield


@pytest.fixture
def real_weights(monkeypatch):
    monkeypatch.setattr(weights, "_download", DOWNLOAD)
    try:
        weights.find_weights(backbone("mobilenetv2"))
    except WeightsError as error:
        pytest.skip(str(error))


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TYMBAL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def rough_scanner(monkeypatch, tmp_path_factory):
    """For tests that train on clips and do not judge a scan: the gate and the spotter get few synthetic examples.

    Making those is most of a small training. The cache is apart, since its keys know nothing of this.
    """
    monkeypatch.setenv("TYMBAL_CACHE", str(tmp_path_factory.getbasetemp() / "cache of rough scanners"))
    monkeypatch.setattr("tymbal.graph.learners.spotter._MIN_COPIES", 40)
    monkeypatch.setattr("tymbal.graph.learners.spotter._NOISE_PICTURES", (16, 16))
    monkeypatch.setattr("tymbal.graph.learners.gate._MIN_CALL_WINDOWS", 125)
    monkeypatch.setattr("tymbal.graph.learners.gate._MIN_WEATHER_WINDOWS", 125)


@pytest.fixture(scope="session")
def calls(tmp_path_factory):
    """A table of 40 synthetic calls: five classes, four sites. The folder beside it has a folder per class."""
    folder = tmp_path_factory.mktemp("calls")
    write_examples(folder, sites=range(1, 5), takes=2)
    return folder / "labels.csv"


@pytest.fixture(scope="session")
def model_file(calls, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "calls.tymbal"
    tymbal.train(calls, path)
    return path


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([*map(str, arguments)])
        return Outcome(int(stopped.value.code), *capsys.readouterr())

    return run


@pytest.fixture
def cli_without():
    """Runs a command in a new process, in which the named modules cannot be imported.

    Further commands, in `then`, share that process, and the status is the last one's.
    """

    def run(modules, *arguments, then=()):
        commands = [[*map(str, command)] for command in [arguments, *then]]
        environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONIOENCODING": "utf-8"}
        program = [sys.executable, "-c", _WITHOUT, json.dumps([modules, commands])]
        done = subprocess.run(program, capture_output=True, encoding="utf-8", env=environment)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="module")
def browser():
    """Chromium, for one module at a time: Playwright holds this thread's event loop while it runs."""
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        launched = playwright.chromium.launch(executable_path=path, args=flags)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A new tab. `page.errors` gathers console errors, exceptions and dialogs; `page.requested`, every address."""
    tab = browser.new_page(viewport={"width": 1280, "height": 900})
    tab.errors, tab.requested = [], []
    tab.on("console", lambda message: tab.errors.append(message.text) if message.type == "error" else None)
    tab.on("pageerror", lambda error: tab.errors.append(str(error)))
    tab.on("dialog", lambda dialog: (tab.errors.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    tab.on("request", lambda request: tab.requested.append(request.url))
    yield tab
    tab.close()
