"""Timers and input handling for both the project's environment and the isolated ones."""

import contextlib
import gzip
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

CORES = sorted(os.sched_getaffinity(0))


@contextlib.contextmanager
def limit_cores(count):
    """Pin this thread, and those that it starts, to `count` cores."""
    os.sched_setaffinity(0, CORES[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def time_job(job, *, clock=time.process_time, timeout=8):
    """Return the minimum seconds of up to five runs on one core. None starts after `timeout`."""
    times, start_time = [], time.perf_counter()
    with limit_cores(1):
        while len(times) < 5 and time.perf_counter() - start_time < timeout:
            before = clock()
            result = job()
            times.append(clock() - before)
            del result
    return min(times)


def encode_array(array):
    return {"ndarray": array.tolist()}


def decode_array(fields):
    return np.array(fields["ndarray"]) if "ndarray" in fields else fields


def time_requested_job(namespace):
    """Print the CPU seconds of the job that the arguments `JOB INPUTS.json` request.

    `prepare_JOB(**inputs)` in `namespace` does the untimed setup and returns the timed callable.
    """
    name, path = sys.argv[1:]
    inputs = json.loads(Path(path).read_text(), object_hook=decode_array)
    print(time_job(namespace[f"prepare_{name}"](**inputs)))


def read_sequences(path):
    """Read the sequences of a FASTA or FASTQ file, optionally gzipped."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        if ".fq" in path:
            return file.read().split("\n")[1::4]
        records = file.read().split(">")[1:]
    return [record.partition("\n")[2].replace("\n", "").upper() for record in records]


def get_strands(matrix):
    return matrix, matrix[::-1, ::-1]


def encode_one_hot(sequences):
    """Encode equal-length sequences as an array of shape (sequence, base, position)."""
    bases = np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(sequences), 1, -1)
    return (bases == np.frombuffer(b"ACGT", np.uint8)[:, None]).astype(np.int8)
