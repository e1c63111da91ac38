"""What `predict` adds to a network's own time: python -m benchmarks.network_share MODEL INPUT...

The network's time is that of its forward passes. All else is ours, from decoding the files to the
results. It runs on one thread with an empty cache, after the first input has loaded the kernels.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import unburst
from unburst.features.network.forward import Forward


def measure(model: Path, inputs: list[Path]) -> tuple[float, float]:
    """CPU seconds of the network, and of the rest."""
    trained, forward, passes = unburst.load(model), Forward.__call__, []

    def timed(*given: Any) -> Any:
        start = time.process_time()
        outputs = forward(*given)
        passes.append(time.process_time() - start)
        return outputs

    with tempfile.TemporaryDirectory() as folder, unburst.running(jobs=1):
        os.environ["UNBURST_CACHE"] = "off"
        trained.predict(inputs[:1])
        os.environ["UNBURST_CACHE"] = folder
        with mock.patch.object(Forward, "__call__", timed):
            start = time.process_time()
            trained.predict(inputs)
            return sum(passes), time.process_time() - start - sum(passes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path, nargs="+")
    network, ours = measure(**vars(parser.parse_args()))
    if not network:
        parser.error("the model uses no network")
    print(f"The network took {network:.2f} s, and the rest {ours:.2f} s: {ours / network:.0%} more")
