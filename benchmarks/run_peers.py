"""Run cleanvision, imagededup and cleanlab for measure_inspection.py, in an environment that has them.

    python benchmarks/run_peers.py copies|pixels FOLDER RESULT.json
    python benchmarks/run_peers.py outliers EMBEDDINGS.npz RESULT.json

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


if __name__ == "__main__":
    job, source, result = sys.argv[1:]
    Path(result).write_text(json.dumps({"copies": copies, "pixels": pixels, "outliers": outliers}[job](source)))
