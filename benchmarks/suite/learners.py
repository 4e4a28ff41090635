"""The two models whose AUC is forecast, each trained on one dataset and tested on the others of its task."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from harness import scratch
from PIL import Image
from sklearn.metrics import roc_auc_score

from sidelong import forecast
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Job, Request
from sidelong.features.network.weights import load_pretrained
from sidelong.features.tiles import Tiling, to_image
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.stats.study import Study
from suite.catalogue import CATALOGUE


@dataclass(frozen=True)
class Drawn:
    """One dataset's sample."""

    manifest: Path
    table: pd.DataFrame
    study: Study

    @classmethod
    def read(cls, data: Path, name: str) -> "Drawn":
        table = pd.read_csv(manifest := data / "pairs" / name / "manifest.csv")
        y = (table["label"] == next(iter(CATALOGUE.datasets[name].classes))).to_numpy(int)
        return cls(manifest, table, Study(y, pd.factorize(table.get("group", table["image"]))[0]))

    def pixels(self, side: int, shuffled: bool = False):
        rng = np.random.default_rng(0)
        for sample in load_dataset(self.manifest, ReadOptions()).samples:
            image = np.asarray(to_image(sample.read()).convert("RGB").resize((side, side), reducing_gap=3))
            yield rng.permutation(image.reshape(-1, 3)).reshape(image.shape) if shuffled else image


class Linear:
    """The audit's plain model."""

    def inputs(self, drawn: Drawn, shuffled: bool = False) -> np.ndarray:
        if not shuffled:
            return self._features(drawn.manifest, Tiling())
        with scratch() as folder:  # shuffled tiles are all alike, so nine do as well as 36
            names = [f"{at}.bmp" for at in range(len(drawn.table))]
            for name, pixels in zip(names, drawn.pixels(192, shuffled), strict=True):
                Image.fromarray(pixels).save(folder / name)
            drawn.table.assign(image=names).to_csv(folder / "manifest.csv", index=False)
            return self._features(folder / "manifest.csv", Tiling(count=9))

    def _features(self, manifest: Path, tiling: Tiling) -> np.ndarray:
        jobs = [Job(sample) for sample in load_dataset(manifest, ReadOptions()).samples]
        with open_extractor(Request(DEFAULT_BACKBONE, tiling)) as extractor:
            extractor = replace(extractor, describer=replace(extractor.describer, measuring=False))
            return forecast.whole_images(extractor.again(jobs, "Describing the images"))

    def trial(self, x: np.ndarray, study: Study, others: list[np.ndarray]):
        """Out-of-fold scores, and for each other dataset the scores of each model that is tested on it."""
        model = forecast.plain_model(x, study.y)
        held_out = forecast.plain_scores(x, study, np.random.default_rng(0))
        return held_out, [[model.decision_function(other)] for other in others]


class Network:
    """ResNet-18 on whole images of 96 px. Its last block (4.7 of 11.2 million weights) and a new head are
    trained with AdamW, for 4 epochs on each half of the patients. The layers before it are frozen."""

    def __init__(self):
        self.resnet = load_pretrained(DEFAULT_BACKBONE).eval()

    @torch.no_grad()
    def inputs(self, drawn: Drawn) -> torch.Tensor:
        net = self.resnet
        stem = [net.conv1, net.bn1, net.act1, net.maxpool]
        frozen = torch.nn.Sequential(*stem, net.layer1, net.layer2, net.layer3, net.layer4[0])
        mean, spread = (torch.tensor(net.pretrained_cfg[key]) for key in ("mean", "std"))
        x = (torch.from_numpy(np.stack(list(drawn.pixels(96)))) / 255 - mean) / spread
        return torch.cat([frozen(batch) for batch in x.permute(0, 3, 1, 2).split(16)])

    def _trained(self, x: torch.Tensor, y: np.ndarray):
        torch.manual_seed(0)
        parts = [copy.deepcopy(self.resnet.layer4[1]), self.resnet.global_pool, torch.nn.Linear(512, 1)]
        model = torch.nn.Sequential(*parts).to(memory_format=torch.channels_last).train()
        optimiser = torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
        loss = torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor((1 - y.mean()) / y.mean()))
        for _ in range(4):
            for batch in torch.randperm(len(y)).tensor_split(-(-len(y) // 24)):
                optimiser.zero_grad()
                loss(model(x[batch])[:, 0], torch.from_numpy(y)[batch].float()).backward()
                optimiser.step()
        model.eval()
        return torch.no_grad()(lambda x: model(x)[:, 0].double().sigmoid().numpy())

    def trial(self, x: torch.Tensor, study: Study, others: list[torch.Tensor]):
        """As `Linear.trial`. Both halves' networks are tested outside."""
        folds, held_out = study.folds(2, np.random.default_rng(0)), np.zeros(len(study))
        models = [self._trained(x[folds != fold], study.y[folds != fold]) for fold in range(2)]
        for fold, model in enumerate(models):
            held_out[folds == fold] = model(x[folds == fold])
        return held_out, [[model(other) for model in models] for other in others]


LEARNERS = {"linear": Linear, "network": Network}


def tried(learner: Linear | Network, sets: dict[str, Drawn]) -> dict[str, dict]:
    """For each dataset of a task: out-of-fold scores, the AUC on each other, and what PEst needs."""
    inputs, results = {name: learner.inputs(drawn) for name, drawn in sets.items()}, {}
    for name, drawn in sets.items():
        others = [other for other in sets if other != name]
        scores, outside = learner.trial(inputs[name], drawn.study, [inputs[other] for other in others])
        results[name] = {
            "scores": scores.tolist(),
            "outside": {
                other: np.mean([roc_auc_score(sets[other].study.y, each) for each in by_model])
                for other, by_model in zip(others, outside, strict=True)
            },
        }
        if isinstance(learner, Linear):
            shuffled, _ = learner.trial(learner.inputs(drawn, shuffled=True), drawn.study, [])
            results[name]["shuffled"] = roc_auc_score(drawn.study.y, shuffled)
    return results
