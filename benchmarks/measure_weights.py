"""Train another model with and without an audit's weights: a linear layer on the backbone's embeddings.

python benchmarks/measure_weights.py CELEBA Male
"""

import argparse

import numpy as np

import discod
from discod.api.inspect import backbone_on
from discod.inputs.read import table_of
from discod.progress import silent

RIDGE = 0.1


def main(data: str, group: str) -> None:
    table = discod.audit(data).to_pandas()
    rows = backbone_on("cpu", "auto", None, silent)(table_of(list(table.path), "images")).embeddings
    rows, signs = np.column_stack([rows, np.ones(len(rows))]), np.where(table["class"] == table["class"][0], 1, -1)
    is_test = (table.split == "test").to_numpy()
    by_class = len(table) / table[~is_test].groupby("class")["class"].transform("size")
    for name, weights in (("none", np.ones(sum(~is_test))), ("by class", by_class), ("audit", table.weight[~is_test])):
        weighted = rows[~is_test].T * np.asarray(weights / weights.mean())
        layer = np.linalg.solve(weighted @ rows[~is_test] + RIDGE * np.eye(rows.shape[1]), weighted @ signs[~is_test])
        right = table.assign(right=np.sign(rows @ layer) == signs)[is_test].groupby(["class", group]).right.mean()
        print(f"{name}: worst group {right.min():.2f}, mean of groups {right.mean():.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("group")
    main(**vars(parser.parse_args()))
