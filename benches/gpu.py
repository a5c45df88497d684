"""The networks on a CUDA device: agreement with the CPU, speed, and accuracy.

Run `python benches/gpu.py agreement speed`, or `python benches/gpu.py accuracy --sets sets.npz`
with the file that `benches/networks.py` writes. This needs Python 3.12, numpy, torch and
transformers, but not motifscan.
"""

import argparse
import copy
import itertools
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "python/motifscan/models"))
import torch_backend as backend

CPU, GPU = torch.device("cpu"), torch.device("cuda")
ONE_HOT = np.eye(5, 4, dtype=np.float32)
# For each model: the epochs, and the sequences for training, scoring and mutagenesis.
WORKLOADS = {
    "residual": (16, 10_000, 200_000, 2_000),
    "additive": (16, 10_000, 200_000, 2_000),
    "pretrained": (3, 2_000, 10_000, 30),
}


def simulate_sequences(count, min_length=101):
    """Return random sequences and their labels. Every other sequence has a site."""
    rng = np.random.default_rng(count)
    bases = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=(count, 101))]
    bases[::2, 30:40] = list(b"TGACGTCATC")
    lengths = rng.integers(min_length, 102, count)
    strings = [row[:length].tobytes().decode() for row, length in zip(bases, lengths, strict=True)]
    return strings, np.arange(count) % 2 == 0


def create_model(name):
    """Return a randomly initialised module on the GPU, and its tokenizer or None."""
    torch.manual_seed(0)
    if name == "residual":
        return backend.ResidualModule(128, 19).to(GPU), None
    if name == "additive":
        return backend.AdditiveModule(32, 11).to(GPU), None
    import transformers

    kmers = map("".join, itertools.product("ATCG", repeat=6))
    tokens = ["<unk>", "<pad>", "<mask>", "<cls>", *kmers, *"ATCGN"]
    with tempfile.NamedTemporaryFile("w") as file:
        print(*tokens, sep="\n", file=file, flush=True)
        tokenizer = transformers.EsmTokenizer(file.name, eos_token=None)
    # The shape of nucleotide-transformer-500m-human-ref.
    config = transformers.EsmConfig(
        vocab_size=len(tokens),
        hidden_size=1280,
        intermediate_size=5120,
        num_hidden_layers=24,
        num_attention_heads=20,
        max_position_embeddings=1002,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        token_dropout=True,
        pad_token_id=1,
        mask_token_id=2,
        num_labels=1,
    )
    with GPU:
        module = backend.TokenClassifier(transformers.EsmForSequenceClassification(config), 1, True)
        module.detect_padding_effect(torch.tensor([[3, 100, 200]]))
    return module, tokenizer


def encode_strings(strings, tokenizer, device=GPU):
    if tokenizer is not None:
        tokens, counts = backend.tokenize_sequences(tokenizer, strings)
        return backend.EncodedSequences.from_arrays(tokens, counts, device, backend.PADDING_CODE)
    codes, lengths = backend.encode_bases("".join(strings)), np.array(list(map(len, strings)))
    return backend.EncodedSequences.from_arrays(codes, lengths, device)


def select_validation(count, schedule):
    return np.arange(count) < (0 if schedule.max_stale_epochs is None else count // 10)


def iter_mutants(strings):
    for text in strings:
        for index, base in enumerate(text):
            yield from (text[:index] + alt + text[index + 1 :] for alt in "ACGT" if alt != base)


def compute_auroc(positives, negatives):
    return np.mean(np.sign(positives[:, None] - negatives) + 1) / 2


class CurrentLoop:
    def __init__(self, name):
        self.module, self.tokenizer = create_model(name)

    def train(self, strings, labels, schedule):
        encoded = encode_strings(strings, self.tokenizer)
        is_validation = select_validation(len(strings), schedule)
        return list(backend.fit_module(self.module, encoded, labels, is_validation, schedule, 0))

    def score(self, strings):
        return backend.predict_logits(self.module, encode_strings(strings, self.tokenizer))

    def mutate(self, strings):
        if self.tokenizer is not None:
            return self.score(list(iter_mutants(strings)))
        return backend.score_substitutions(self.module, encode_strings(strings, None))

    def explain(self, strings):
        return backend.integrate_gradients(self.module, encode_strings(strings, None))


class ReleasedLoop(CurrentLoop):
    """The loop of release 0.2: strings are encoded for every batch, and all is float32."""

    def compute_logits(self, strings):
        if self.tokenizer is not None:
            tokens = self.tokenizer(strings, padding=True, return_tensors="pt")
            return self.module.classifier(**tokens.to(GPU)).logits[:, 0]
        width = max(map(len, strings))
        codes = backend.encode_bases("".join(text.ljust(width, "N") for text in strings))
        return self.module.score_one_hot(
            torch.from_numpy(ONE_HOT[codes.reshape(-1, width)]).to(GPU)
        )

    def train(self, strings, labels, schedule):
        rng, parameters = np.random.default_rng(0), list(self.module.parameters())
        start = select_validation(len(strings), schedule).sum()
        optimizer = torch.optim.AdamW(parameters, schedule.learning_rate)
        for _ in range(schedule.epochs):
            self.module.train()
            rows = rng.permutation(np.arange(start, len(strings)))
            for batch in np.array_split(rows, len(rows) // schedule.batch_size):
                optimizer.zero_grad()
                targets = torch.tensor(labels[batch], dtype=torch.float32, device=GPU)
                logits = self.compute_logits([strings[row] for row in batch])
                torch.nn.functional.binary_cross_entropy_with_logits(logits, targets).backward()
                torch.nn.utils.clip_grad_norm_(parameters, 1.0)
                optimizer.step()
            if start:
                self.score(strings[:start])

    @torch.no_grad()
    def score(self, strings):
        self.module.eval()
        size = (50_000 if self.tokenizer is None else 12_000) // 101
        batches = (list(batch) for batch in itertools.batched(strings, size))
        return np.concatenate([self.compute_logits(batch).cpu().numpy() for batch in batches])

    def mutate(self, strings):
        return self.score(iter_mutants(strings))

    explain = mutate


def measure_seconds(function, *arguments):
    torch.cuda.synchronize()
    start_time = time.perf_counter()
    function(*arguments)
    torch.cuda.synchronize()
    return time.perf_counter() - start_time


def print_row(*cells):
    strings = (f"{cell:.3g}" if isinstance(cell, float | np.floating) else cell for cell in cells)
    print("|", " | ".join(map(str, strings)), "|", flush=True)


def measure_speed(_):
    """Print the faster of two runs. Encoding and the capture of CUDA graphs are included."""
    print_row("model", "job", "sequences", "released, s", "current, s", "ratio")
    for name, (epochs, training_count, score_count, mutagenesis_count) in WORKLOADS.items():
        schedule = replace(backend.SCHEDULES[name], epochs=epochs)
        if schedule.max_stale_epochs is not None:
            schedule = replace(schedule, max_stale_epochs=epochs)
        jobs = {
            "train": (*simulate_sequences(training_count), schedule),
            "score": simulate_sequences(score_count)[:1],
            "mutate": simulate_sequences(mutagenesis_count)[:1],
        }
        if name != "pretrained":
            jobs["explain"] = jobs["mutate"]
        loops = ReleasedLoop(name), CurrentLoop(name)
        for job, arguments in jobs.items():
            released, current = (
                min(measure_seconds(getattr(loop, job), *arguments) for _ in range(2))
                for loop in loops
            )
            print_row(name, job, len(arguments[0]), released, current, released / current)


def measure_agreement(_):
    """Train on the GPU with mixed lengths, and compare its outputs with float32 on the CPU."""
    print_row("model", "output", "maximum error", "relative error", "test auROC")
    for name in WORKLOADS:
        loop = CurrentLoop(name)
        loop.train(*simulate_sequences(2000, 50), backend.SCHEDULES[name])
        strings, labels = simulate_sequences(100, 50)
        scores = loop.score(strings)
        auroc = compute_auroc(scores[labels], scores[~labels])
        modules = {CPU: copy.deepcopy(loop.module).to(CPU), GPU: loop.module}
        functions = [
            backend.predict_logits,
            backend.score_substitutions,
            backend.integrate_gradients,
        ]
        for function in functions if loop.tokenizer is None else functions[:1]:
            expected, actual = (
                function(module, encode_strings(strings, loop.tokenizer, device))
                for device, module in modules.items()
            )
            if function is backend.score_substitutions:
                expected, actual = (x - x.mean(1, keepdims=True) for x in (expected, actual))
            relative = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
            print_row(name, function.__name__, abs(actual - expected).max(), relative, auroc)


def encode_matrix(codes):
    lengths = np.full(len(codes), codes.shape[1])
    return backend.EncodedSequences.from_arrays(codes.ravel(), lengths, GPU)


def evaluate_network(name, sets, key, seed):
    """Train the network `name` on the set `key`, as `train neural` does, and return its auROC."""
    module, schedule = create_model(name)[0], backend.SCHEDULES[name]
    torch.manual_seed(seed)
    order = np.random.default_rng(seed).permutation(len(sets[f"{key}/labels"]))
    encoded, labels = encode_matrix(sets[f"{key}/train"][order]), sets[f"{key}/labels"][order]
    if name == "residual":
        backend.initialize_filters(module, sets["motifs"], encoded, labels)
    is_validation = select_validation(len(labels), schedule)
    list(backend.fit_module(module, encoded, labels, is_validation, schedule, seed))
    tests = (encode_matrix(sets[f"{key}/{side}"]) for side in ("positives", "negatives"))
    return compute_auroc(*(backend.predict_logits(module, test) for test in tests))


def measure_accuracy(options):
    sets = dict(np.load(options.sets))
    print_row("set", "SVM", "additive", "residual", "range over seeds", "errors relative to SVM")
    for key in (key.removesuffix("/svm") for key in sets if key.endswith("/svm")):
        additive, svm = evaluate_network("additive", sets, key, 0), sets[f"{key}/svm"]
        aurocs = [evaluate_network("residual", sets, key, seed) for seed in range(3)]
        cells = svm, additive, np.mean(aurocs), np.ptp(aurocs), (1 - np.mean(aurocs)) / (1 - svm)
        print_row(key, *(f"{cell:.4f}" for cell in cells))


CASES = {"agreement": measure_agreement, "speed": measure_speed, "accuracy": measure_accuracy}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--sets", type=Path)
    options = parser.parse_args()
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for case in options.cases:
        CASES[case](options)
