"""Make tables for `discod trend` from two archives of fixed cameras.

    python benchmarks/make_camera_tables.py CLONES OUT

CLONES holds clones of jameslaisianto/Weather_prediction_project and adamstirtan/webcam_feed. The first has a harbour
in Vancouver, which is split into two half years. Only a few daylight frames of each day are kept.
"""

import argparse
from pathlib import Path

import pandas as pd


def table(folder: Path, form: str) -> pd.DataFrame:
    paths = sorted(folder.glob("*[0-9].jpg"))
    return pd.DataFrame({"path": paths, "taken": pd.to_datetime([path.stem for path in paths], format=form)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    clones, out = arguments.clones.resolve(), arguments.out
    out.mkdir(parents=True, exist_ok=True)
    harbour = table(clones / "Weather_prediction_project/katkam-scaled", "katkam-%Y%m%d%H%M%S")
    harbour = harbour[harbour.taken.dt.hour.isin([10, 14])]
    harbour[harbour.taken.between("2016-07", "2017-01")].to_csv(out / "harbour_autumn.csv", index=False)
    harbour[harbour.taken > "2017-01"].to_csv(out / "harbour_spring.csv", index=False)
    table(clones / "webcam_feed/assets", "%Y-%m-%dT%H_%M_%S")[::7].to_csv(out / "feed.csv", index=False)


if __name__ == "__main__":
    main()
