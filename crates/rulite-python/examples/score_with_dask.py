"""Scores a large array in batches, on a Dask cluster. It needs `pip install distributed`.

    python score_with_dask.py model.tflite samples.npy scores.npy

The model takes one input and gives one output, and the first dimension of both counts samples.
"""

import argparse
from typing import Any

import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import rulite


def score(client: Client, model: rulite.Model, samples: NDArray[Any], batch: int = 256) -> NDArray[Any]:
    # Each worker unpickles the model once, and its threads share that copy.
    shared = client.scatter(model, broadcast=True)
    batches = client.scatter([samples[start : start + batch] for start in range(0, len(samples), batch)])
    return np.concatenate(client.gather([client.submit(rulite.Model.run, shared, part) for part in batches]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "samples", "scores"):
        parser.add_argument(name)
    paths = parser.parse_args()

    # For a real cluster, give `Client` its scheduler's address. The workers need rulite, but not the model's file.
    with local_cluster() as cluster, Client(cluster) as client:
        np.save(paths.scores, score(client, rulite.Model(paths.model), np.load(paths.samples)))


def local_cluster() -> LocalCluster:
    """Two processes that listen only on the loopback interface, their HTTP servers too."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


if __name__ == "__main__":
    main()
