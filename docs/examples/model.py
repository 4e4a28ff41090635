"""A small model for the tutorial: a frozen ResNet-18, and a logistic regression on its features.

`python model.py MANIFEST` trains it on all but the manifest's test rows, and prints its AUC on those.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

WEIGHTS = Path(__file__).with_name("model.npy")
network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0, global_pool="max").eval()


@torch.inference_mode()
def features(image):
    pixels = np.array(Image.fromarray(np.squeeze(image)).convert("RGB").resize((320, 256)))
    return network(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 58 - 2)[0].numpy()


def score(images):
    """What `sidelong challenge` calls: a list of arrays in, and a score for each out."""
    weights = np.load(WEIGHTS)
    return [expit(features(image) @ weights[:-1] + weights[-1]) for image in images]


if __name__ == "__main__":
    manifest = Path(sys.argv[1])
    table = pd.read_csv(manifest)
    x = np.array([features(np.array(Image.open(manifest.parent / name))) for name in table.image])
    y, test = (table.label != "normal").to_numpy(), (table.split == "test").to_numpy()
    fitted = LogisticRegression(C=0.01, class_weight="balanced", max_iter=1000).fit(x[~test], y[~test])
    np.save(WEIGHTS, np.append(fitted.coef_, fitted.intercept_))
    print(f"AUC on the test rows: {roc_auc_score(y[test], fitted.decision_function(x[test])):.2f}")
