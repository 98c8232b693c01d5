"""Open a run of 100 images and one of 10,000 in the app: python benchmarks/measure_app.py ../shared"""

import argparse
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from itertools import cycle, islice
from pathlib import Path

import discod

SIZES = (100, 10_000)


def saved_run(shared: Path, count: int, folder: Path) -> Path:
    """Forests against seas. The files are copies of 100 photos, which are embedded only once."""
    for scene in ("forest", "sea"):
        (folder / scene).mkdir(parents=True)
        photos = cycle(sorted((shared / "scenes" / scene).iterdir())[:50])
        for number, photo in enumerate(islice(photos, count // 2)):
            shutil.copy(photo, folder / scene / f"{number}.jpg")
    discod.compare(folder / "forest", folder / "sea", related="off").save(folder / "run")
    return folder / "run"


def seconds_to_pages(run: Path) -> tuple[float, float]:
    """From the command's start to the first page with its pictures; and from there to the second page."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, opener = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def load(page: str) -> str:
        response = opener.open(page)
        for picture in re.findall(r'<img[^>]* src="([^"]+)"', response.read().decode()):
            opener.open(address + picture).read()
        return response.url

    start = time.perf_counter()
    command = [sys.executable, "-m", "discod", "app", str(run), "--port", str(port)]
    with subprocess.Popen(command, cwd=run.parent, stderr=subprocess.PIPE, text=True) as app:
        try:
            next(line for line in app.stderr or () if address in line)
            home, first = load(address), time.perf_counter()
            load(f"{home}?number=2")
            return first - start, time.perf_counter() - first
        finally:
            app.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    shared = parser.parse_args().shared.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        runs = [saved_run(shared, count, Path(scratch) / str(count)) for count in SIZES]
        rounds = [list(map(seconds_to_pages, runs)) for _ in range(3)]
        firsts = []
        for count, run, timings in zip(SIZES, runs, zip(*rounds, strict=True), strict=True):
            first, second = map(statistics.median, zip(*timings, strict=True))
            megabytes = (run / "report.html").stat().st_size / 1e6
            print(f"{count:>6,} images: first page {first:.2f} s, second {second:.2f} s, report {megabytes:.1f} MB")
            firsts.append(first)
        print(f"{firsts[1] / firsts[0]:.2f} times the time to the first page")
