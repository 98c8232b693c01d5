"""Run cleanvision, imagededup and cleanlab for measure_inspection.py, in an environment that has them.

    python benchmarks/run_peers.py copies|pixels FOLDER RESULT.json
    python benchmarks/run_peers.py outliers|verified EMBEDDINGS.npz RESULT.json

Each gives a result for each of its settings. imagededup's CNN is left out: it needs torchvision and its weights.
"""

import itertools
import json
import os
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np


def copies(folder: str) -> dict:
    sys.modules.update(dict.fromkeys(("imagededup.methods.cnn", "imagededup.utils.models"), MagicMock()))
    from cleanvision import Imagelab
    from imagededup.methods import AHash, DHash, PHash, WHash

    found = {}
    for hash_type, size in (("phash", 8), ("phash", 4), ("whash", 8)):
        lab = Imagelab(data_path=folder, verbose=False)
        lab.find_issues({"exact_duplicates": {}, "near_duplicates": {"hash_type": hash_type, "hash_size": size}})
        groups = lab.info["near_duplicates"]["sets"] + lab.info["exact_duplicates"]["sets"]
        pairs = (pair for group in groups for pair in itertools.combinations([Path(f).name for f in group], 2))
        found[f"cleanvision {hash_type} {size}"] = list(pairs)
    for method in (PHash, DHash, AHash, WHash):
        codes = method(verbose=False).encode_images(folder)
        names, bits = list(codes), np.array([int(code, 16) for code in codes.values()], np.uint64)
        distances = np.bitwise_count(bits[:, None] ^ bits)
        for most in range(0, 17, 2):
            pairs = np.argwhere(np.triu(distances <= most, 1))
            found[f"imagededup {method.__name__} {most}"] = [(names[a], names[b]) for a, b in pairs[:50_000]]
    return found


def pixels(folder: str) -> dict:
    from cleanvision import Imagelab

    start, before = time.perf_counter(), sum(os.times()[:4])
    Imagelab(data_path=folder, verbose=False).find_issues(verbose=False)
    return {"seconds": time.perf_counter() - start, "cpu": sum(os.times()[:4]) - before}


def outliers(file: str) -> dict:
    from cleanlab.outlier import OutOfDistribution

    def ranked(rows: np.ndarray, count: int) -> list[int]:
        return np.argsort(OutOfDistribution({"k": count}).fit_score(features=rows, verbose=False)).tolist()

    trials = np.load(file)
    return {f"cleanlab k={count}": [ranked(trials[name], count) for name in trials] for count in (5, 10, 20, 40)}


def verified(file: str) -> dict:
    """Test rows: by cleanlab's score for their labels, and those that its rule calls near duplicates of training rows.

    The rule is Datalab's: a distance under some share, by default 0.13, of the median distance to the nearest image.
    """
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression

    data = np.load(file)
    rows, labels, is_test = data["embeddings"].astype(np.float32), data["labels"], data["is_test"]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    train, test, found = rows[~is_test], np.flatnonzero(is_test), {"labels": {}, "copies": {}}
    model = LogisticRegression(C=10, max_iter=60).fit(train - train.mean(0), labels[~is_test])
    probabilities = model.predict_proba(rows[test] - train.mean(0))
    for method in ("self_confidence", "normalized_margin"):
        scores = get_label_quality_scores(labels[test], probabilities, method=method)
        found["labels"][f"cleanlab {method}"] = test[np.argsort(scores)].tolist()
    distances = np.concatenate([1 - (rows[part] @ train.T).max(1) for part in np.array_split(test, 20)])
    for share in (0.13, 0.3, 0.4, 0.5, 0.6):
        found["copies"][f"cleanlab {share}"] = test[distances < share * np.median(distances)].tolist()
    return found


if __name__ == "__main__":
    job, source, result = sys.argv[1:]
    jobs = {job.__name__: job for job in (copies, pixels, outliers, verified)}
    Path(result).write_text(json.dumps(jobs[job](source)))
