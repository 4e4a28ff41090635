import compileall
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in two processes already

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure():
    """Run the code as an installed command does, which is quicker."""
    from sidelong.cli import tune_memory

    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
    tune_memory()


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _scratch_cache(tmp_path_factory):
    os.environ["SIDELONG_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """A folder that holds a very small network with random weights, so that tests are quick and offline."""
    import timm
    import torch
    from timm.models._hub import save_for_hf

    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return str(folder)


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """The manifest of 80 made-up scans. Those from scanner B, mostly malignant, bear a ring."""
    from sidelong.synthetic.phantoms import write_phantoms

    return write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=80)


@pytest.fixture(scope="session")
def examining():
    """Runs an audit, and gives its result with the working state of its first comparison."""
    import sidelong
    from sidelong.commands.audit import run

    def audit(*arguments, **flags):
        kept, result_of = [], run.result_of
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(run, "result_of", lambda each, origin: kept.extend(each) or result_of(each, origin))
            return sidelong.audit(*arguments, **flags), kept[0]

    return audit


@pytest.fixture(scope="session")
def phantom_audit(phantoms, tiny_backbone, tmp_path_factory):
    """The folder of their audit, whose one cue is the ring."""
    import sidelong

    out = tmp_path_factory.mktemp("phantom-audit")
    sidelong.audit(phantoms, out, backbone=tiny_backbone)
    return out
