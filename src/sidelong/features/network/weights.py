"""Finding, loading and fetching a backbone's weights. Those on this machine need no network call."""

import logging
import re
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from sidelong.errors import InputError

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


def load_pretrained(name: str, **settings: Any) -> Any:
    """A timm model with its weights, by its name on the model hub or from a folder."""
    timm, source = _timm(), name
    if Path(name).is_dir():
        if not all((Path(name) / part).is_file() for part in (_CONFIG, _WEIGHTS)):
            raise InputError(
                f"{name} must hold config.json and model.safetensors, as a timm model's page does."
            )
        source = f"local-dir:{name}"
    elif file := _cached(repository := _repository(name), _WEIGHTS):
        if not name.startswith("hf-hub:"):
            settings["pretrained_cfg_overlay"] = {"file": file}
        elif _cached(repository, _CONFIG):
            source = f"local-dir:{Path(file).parent}"
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the layers that we leave out
    try:
        return timm.create_model(source, pretrained=True, **settings)
    except OSError as error:
        raise InputError(
            f"Could not get the weights of {name}. If this machine is offline, run `sidelong weights "
            f"--backbone {name} --out weights` on another, carry that folder across, and give it to "
            f"--backbone. ({type(error).__name__})"
        ) from error
    except Exception as error:  # timm, torch and safetensors each have their own errors for unusable weights
        raise InputError(f"Could not load the backbone {name}: {error}. Try another --backbone.") from error


def fetch(name: str, folder: Path) -> None:
    """Put into `folder` what `load_pretrained` needs."""
    repository = _repository(name)
    for part in (_CONFIG, _WEIGHTS):
        try:
            file = _cached(repository, part) or hf_hub_download(repository, part)
        except Exception as error:  # each version of the hub's client has errors of its own
            raise InputError(
                f"Could not get {part} of {name} ({type(error).__name__}). Run this on a machine that can "
                "reach huggingface.co."
            ) from error
        shutil.copyfile(file, folder / part)


def weights_stamp(name: str) -> str | None:
    """Text that changes with a backbone's files on this machine, or None if they are not known to be here."""
    if Path(name).is_dir():
        files = sorted(Path(name).glob("*.*"))
    elif re.fullmatch(r"\w+\.\w+", name) and (path := _cached(f"timm/{name}", _WEIGHTS)):
        files = [Path(path)]
    else:
        return None
    return str([(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()])


def _timm() -> Any:
    """It takes seconds to import, which a run from the cache is spared."""
    try:
        import timm
    except RuntimeError as error:
        raise InputError(
            f"torchvision does not fit this build of torch ({error}). Install the two together, from one "
            "index."
        ) from error
    return timm


def _repository(name: str) -> str:
    timm = _timm()
    if name.startswith("hf-hub:"):
        return name.removeprefix("hf-hub:")
    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # a model that timm knows, with a tag that it does not
        config = None
    if config is None:
        raise InputError(f"--backbone {name} is neither a folder nor a timm model, such as resnet18.a1_in1k.")
    return config.hf_hub_id or ""


def _cached(repository: str, part: str) -> str | None:
    repository, _, revision = repository.partition("@")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        return None
    found = try_to_load_from_cache(repository, part, revision=revision or None)
    return found if isinstance(found, str) else None
