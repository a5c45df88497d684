"""Training a network from scratch, or fine-tuning a pretrained one."""

import functools
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import constants
from ..constants import Architecture, Split
from ..curation.clusters import cluster
from ..datasets.dataset import Dataset
from ..datasets.splits import group_duplicates, select_holdout
from ..errors import InputError, UsageError, check_choice, check_range, log
from ..models.network import AdditiveNetwork, Network, ResidualNetwork
from ..models.pretrained import FineTuned
from ..models.torch_support import (
    TorchModel,
    import_backend,
    import_optional,
    limit_torch_threads,
    select_device,
)
from ..motifs.motif import Motif
from ..motifs.sources import read_motifs
from ..runtime.jobs import validate_seed
from ..runtime.public_api import public_api
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource
from .examples import read_examples

VALIDATION_FRACTION = 0.1

_NETWORKS: dict[str, type[Network]] = {"residual": ResidualNetwork, "additive": AdditiveNetwork}


@public_api()
def neural(
    positives: SequenceSource,
    negatives: SequenceSource | None = None,
    *,
    architecture: Architecture = constants.ARCHITECTURE,
    pretrained: str | os.PathLike[str] | None = None,
    trust_remote_code: bool = False,
    filters: int | None = None,
    filter_width: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    device: str | None = None,
    id: str | None = None,
    name: str = "",
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> TorchModel:
    """Train a network; this needs the extra `neural`.

    Parameters
    ----------
    architecture
        "residual" combines nearby sites. In "additive", the logit is a sum with one term per filter.
        The filters of both become the model's `motifs`.
    pretrained
        The name or directory of a Hugging Face model to fine-tune instead.
    trust_remote_code
        Allow the pretrained model to run its custom code.
    filters
        The number of filters: by default 128 (residual) or 32 (additive).
    filter_width
        The width of each filter: by default 19 (residual) or 11 (additive).
    epochs
        The passes over the smaller class: by default 16 (residual), or at most 60 (additive) or 3
        (pretrained).
    batch_size
        The sequences per step: by default 128 (residual), 64 (additive) or 16 (pretrained).
    learning_rate
        By default 0.005 (residual), 0.02 (additive) or 2e-5 (pretrained).
    device
        Such as "cpu" or "cuda:1". By default a GPU if there is one.

    Returns
    -------
    Model
        For `score`, `evaluate` and the rest. Its scores are logits.

    Examples
    --------
    >>> len(ms.train.neural("example:tp73", filters=4, epochs=1).motifs)
    4
    """
    regions = RegionOptions.from_arguments(locals())
    if trust_remote_code and pretrained is None:
        raise UsageError("`trust_remote_code=True` applies only with `pretrained`")
    check_choice("architecture", architecture, _NETWORKS)
    if pretrained is not None and architecture != constants.ARCHITECTURE:
        raise UsageError(f"`architecture={architecture}` and `pretrained` are mutually exclusive")
    requested = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    overrides: dict[str, Any] = {k: v for k, v in requested.items() if v is not None}
    defaults = import_backend().SCHEDULES[architecture if pretrained is None else "pretrained"]
    schedule = replace(defaults, **overrides)
    check_range("epochs", schedule.epochs, 1, 100_000)
    check_range("batch_size", schedule.batch_size, 2, 100_000)
    check_range("learning_rate", schedule.learning_rate, 0, 1, exclude_low=True)
    torch, torch_device = import_optional("torch"), select_device(device)
    is_cuda = torch_device.type == "cuda"
    with limit_torch_threads(), torch.random.fork_rng([torch_device] if is_cuda else []):
        torch.manual_seed(validate_seed(seed))
        model: TorchModel
        if pretrained is None:
            model = _create_network(_NETWORKS[architecture], filters, filter_width)
            dataset = read_examples(positives, negatives, regions, model.window, seed)
        else:
            dataset = read_examples(positives, negatives, regions, FineTuned.window, seed)
            model = _load_pretrained(pretrained, trust_remote_code)
        model.device = device
        _fit_model(model, dataset, schedule, torch_device, seed)
    return model.record_training(id or model.id, name)


def _create_network(
    network_class: type[Network], filters: int | None, width: int | None
) -> Network:
    return network_class(
        network_class.default_filter_count if filters is None else filters,
        network_class.default_filter_width if width is None else width,
    )


def _load_pretrained(source: str | os.PathLike[str], trust_remote_code: bool) -> FineTuned:
    try:
        model = FineTuned.from_pretrained(source, trust_remote_code)
        model.validate_trainable()
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return model


@functools.cache
def load_candidate_motifs() -> list[Motif]:
    """Return one motif for each cluster of JASPAR CORE, which covers all taxa."""
    motifs = read_motifs("jaspar:core")
    representatives = cluster(motifs)["representative"].unique(maintain_order=True)
    return [motifs[motif_id] for motif_id in representatives]


def _fit_model(model: TorchModel, dataset: Dataset, schedule: Any, device: Any, seed: int) -> None:
    labels, is_validation = dataset.labels.astype(bool), np.zeros(len(dataset), bool)
    if schedule.max_stale_epochs is not None:
        fraction = max(VALIDATION_FRACTION, 1 / min(labels.sum(), (~labels).sum()))
        is_validation = select_holdout(group_duplicates(dataset.sequences), labels, fraction, seed)
    encoded, module = model.encode_sequences(dataset.sequences, device), model.module.to(device)
    if isinstance(model, ResidualNetwork):
        model.initialize_filters(load_candidate_motifs(), encoded, labels)
    losses = import_backend().fit_module(module, encoded, labels, is_validation, schedule, seed)
    partition = "validation" if is_validation.any() else "training"
    try:
        for epoch, loss in enumerate(losses, 1):
            log.info(f"Epoch {epoch}: {partition} loss {loss:.4f}")
    except FloatingPointError:
        raise InputError(
            f"training diverged at `learning_rate={schedule.learning_rate}`; lower it"
        ) from None
    if isinstance(model, Network):
        model.extract_filter_motifs(encoded, labels)
