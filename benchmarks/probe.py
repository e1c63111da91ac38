"""A linear probe beside `Classifier`: python -m benchmarks.probe TRAIN TEST NETWORK

The probe is logistic regression on each image's class token and mean patch token, as in DINOv2's
own linear evaluation. It sees the tokens that the classifier sees, and validation picks its C.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unburst import Classifier
from unburst.datasets import read_dataset
from unburst.datasets.reading import Reading
from unburst.features.network import ImageTokens, Network
from unburst.media.image import Image


def pooled(data: Path, tokens: ImageTokens) -> tuple[NDArray[np.float32], list[str]]:
    recordings = read_dataset(data).recordings
    found = (next(tokens.extract(Image.from_file(each.path, Reading()))) for each in recordings)
    x = np.array([each.values.mean(axis=0) for each in found])
    return x, [each.labels[0] for each in recordings]


def compare(train: Path, test: Path, network: str) -> None:
    classifier = Classifier(network=network, progress=True).fit(train)
    print(f"Validation chose {classifier.model.choice}")
    print(f"Classifier: {classifier.model.validation['chosen']:.1%} in validation", end=", ")
    print(f"{classifier.score(test):.1%} on the test images")
    tokens = ImageTokens(Network.open(network))
    probe = GridSearchCV(
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        {"logisticregression__C": [0.001, 0.01, 0.1, 1, 10]},
        scoring="balanced_accuracy",
    ).fit(*pooled(train, tokens))
    x, y = pooled(test, tokens)
    print(f"Linear probe: {probe.best_score_:.1%} in validation", end=", ")
    print(f"{balanced_accuracy_score(y, probe.predict(x)):.1%} on the test images")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("network")
    compare(**vars(parser.parse_args()))
