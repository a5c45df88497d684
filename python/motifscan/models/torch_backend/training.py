"""The training loop."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from .batches import EncodedSequences
from .graphs import GraphedStep, TrainingStep, round_up_width
from .inference import predict_logits
from .precision import autocast_for_training

WARMUP_FRACTION = 0.25


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    max_stale_epochs: int | None
    """Stop after this many epochs without a lower validation loss, and restore the best epoch.

    With None there is no validation: the rate follows one cycle, and the last epoch is kept."""


SCHEDULES = {
    "residual": Schedule(16, 128, 5e-3, 0.1, None),
    "additive": Schedule(60, 64, 0.02, 0.1, 10),
    "pretrained": Schedule(3, 16, 2e-5, 0.01, 2),
}


def fit_module(
    module: torch.nn.Module,
    sequences: EncodedSequences,
    labels: np.ndarray,
    is_validation: np.ndarray,
    schedule: Schedule,
    seed: int,
) -> Iterator[float]:
    """Train `module`, and yield the validation loss of each epoch, or else its training loss.

    Raises `FloatingPointError` if training diverges.
    """
    rng, device = np.random.default_rng(seed), sequences.device
    training_rows, validation_rows = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
    class_rows = [training_rows[labels[training_rows] == label] for label in (True, False)]
    class_size = min(map(len, class_rows))
    batch_size = min(schedule.batch_size, 2 * class_size)
    step_count = round(2 * class_size / batch_size)
    rates = iter(_compute_rates(schedule, step_count))
    batches = _iter_balanced_batches(class_rows, batch_size, rng)
    trainer = _Trainer(module, sequences, labels, schedule.weight_decay)
    step: TrainingStep = trainer.run_step
    if trainer.uses_graphs:
        step = GraphedStep(step, batch_size, device)
    min_loss, stale_epochs = np.inf, 0
    best_state: dict[str, torch.Tensor] = {}
    for _ in range(schedule.epochs):
        module.train()
        trainer.loss_sum.zero_()
        epoch_rows = np.array([next(batches) for _ in range(step_count)])
        widths = sequences.lengths[epoch_rows].max(1).tolist()
        max_width = int(sequences.lengths.max())
        for rows, width in zip(torch.tensor(epoch_rows, device=device), widths, strict=True):
            trainer.set_learning_rate(next(rates))
            step(rows, min(round_up_width(width), max_width) if trainer.uses_graphs else width)
        if schedule.max_stale_epochs is None:
            if not np.isfinite(loss := trainer.loss_sum.item() / step_count):
                raise FloatingPointError
            yield loss
            continue
        logits = predict_logits(module, sequences, validation_rows)
        yield (loss := _compute_balanced_loss(logits, labels[validation_rows]))
        stale_epochs += 1
        if loss < min_loss:
            min_loss, stale_epochs = loss, 0
            best_state.clear()
            best_state |= {key: value.clone() for key, value in module.state_dict().items()}
        if stale_epochs >= schedule.max_stale_epochs:
            break
    if schedule.max_stale_epochs is not None:
        if not best_state:
            raise FloatingPointError
        module.load_state_dict(best_state)


class _Trainer:
    """The state of a training step, in tensors that a CUDA graph can update in place."""

    def __init__(
        self,
        module: torch.nn.Module,
        sequences: EncodedSequences,
        labels: np.ndarray,
        weight_decay: float,
    ) -> None:
        device = sequences.device
        self.module, self.sequences = module, sequences
        self.uses_graphs = device.type == "cuda" and module.is_capturable
        self.targets = torch.tensor(labels, dtype=torch.float32, device=device)
        self.loss_sum = torch.zeros((), device=device)
        self.optimizer = torch.optim.AdamW(
            module.parameters(),
            lr=torch.zeros((), device=device) if self.uses_graphs else 0.0,
            weight_decay=weight_decay,
            fused=device.type in ("cpu", "cuda"),
            capturable=self.uses_graphs,
        )

    def set_learning_rate(self, rate: float) -> None:
        [group] = self.optimizer.param_groups
        if self.uses_graphs:
            group["lr"].fill_(rate)
        else:
            group["lr"] = rate

    def run_step(self, rows: torch.Tensor, width: int) -> None:
        with autocast_for_training(rows.device):
            logits = self.module(self.sequences.gather_batch(rows, width))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, self.targets[rows])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.module.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.loss_sum += loss.detach()


def _compute_rates(schedule: Schedule, steps_per_epoch: int) -> list[float]:
    """Return the learning rate of each step: constant, or a linear warm-up and a cosine decay."""
    step_count = schedule.epochs * steps_per_epoch
    if schedule.max_stale_epochs is not None:
        return [schedule.learning_rate] * step_count
    progress = (np.arange(step_count) + 0.5) / step_count
    decay = 0.5 + 0.5 * np.cos(np.pi * (progress - WARMUP_FRACTION) / (1 - WARMUP_FRACTION))
    factors = np.where(progress < WARMUP_FRACTION, progress / WARMUP_FRACTION, decay)
    return [schedule.learning_rate * factor for factor in factors.tolist()]


def _iter_balanced_batches(
    class_rows: list[np.ndarray], batch_size: int, rng: np.random.Generator
) -> Iterator[list[int]]:
    """Yield batches that alternate between the classes, so that a logit of 0 is the boundary.

    Each class is cycled through in new random orders, so all rows of the larger one are used.
    """

    def cycle_rows(rows: np.ndarray) -> Iterator[int]:
        while True:
            yield from rng.permutation(rows).tolist()

    pairs = zip(*map(cycle_rows, class_rows), strict=True)
    alternating = (row for pair in pairs for row in pair)
    while True:
        yield [next(alternating) for _ in range(batch_size)]


def _compute_balanced_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    with np.errstate(invalid="ignore"):
        losses = np.logaddexp(0, np.where(labels, -logits, logits))
    return float(losses[labels].mean() + losses[~labels].mean()) / 2
