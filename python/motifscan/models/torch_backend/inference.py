"""Scores, saturation mutagenesis and gradient importances, computed on the device."""

import numpy as np
import torch

from .batches import AMBIGUOUS_CODE, EncodedSequences, encode_one_hot
from .precision import autocast_for_inference

INTEGRATION_STEPS = 8


def get_batch_codes(module: torch.nn.Module, device: torch.device) -> int:
    """Return the codes per batch: few on a CPU to stay in its cache, many to saturate a GPU."""
    return int(module.cuda_batch_codes if device.type == "cuda" else module.cpu_batch_codes)


@torch.no_grad()
def predict_logits(
    module: torch.nn.Module, sequences: EncodedSequences, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return the logit of each sequence, or of the sequences `rows`."""
    module.eval()
    logits = torch.zeros(len(sequences.lengths), device=sequences.device)
    max_codes = get_batch_codes(module, sequences.device)
    with autocast_for_inference(sequences.device):
        for batch_rows, codes in sequences.iter_batches(max_codes, rows):
            logits[batch_rows] = module(codes).float()
    # Activations can exceed the range of float16.
    overflowed = np.flatnonzero(~logits.isfinite().cpu().numpy())
    for batch_rows, codes in sequences.iter_batches(max_codes // 2, overflowed):
        logits[batch_rows] = module(codes)
    scores: np.ndarray = logits.cpu().numpy()
    return scores if rows is None else scores[rows]


@torch.no_grad()
def score_substitutions(module: torch.nn.Module, sequences: EncodedSequences) -> np.ndarray:
    """Return the logits with A, C, G and T at each position. Ambiguous bases are not replaced."""
    device = sequences.device
    reference = np.repeat(predict_logits(module, sequences), sequences.lengths)
    scores = torch.tensor(reference, device=device)[:, None].repeat(1, 4)
    max_codes = get_batch_codes(module, device)
    with autocast_for_inference(device):
        for rows, codes in sequences.iter_batches(max_codes // 3):
            sites = (codes != AMBIGUOUS_CODE).nonzero().repeat_interleave(3, 0)
            increments = torch.arange(len(sites), device=device) % 3 + 1
            size = max(max_codes // codes.shape[1], 1)
            for batch, increment in zip(sites.split(size), increments.split(size), strict=True):
                index, position = batch.unbind(1)
                alts = (codes[index, position] + increment) % 4
                mutants = codes[index].scatter(1, position[:, None], alts[:, None].to(codes.dtype))
                scores[sequences.starts[rows[index]] + position, alts] = module(mutants).float()
    result: np.ndarray = scores.cpu().numpy()
    return result


def integrate_gradients(module: torch.nn.Module, sequences: EncodedSequences) -> np.ndarray:
    """Return the attributions of A, C, G and T at each position, by integrated gradients.

    The path starts at 1/4 for each base. Each position's mean gradient is subtracted, so that the
    observed bases' attributions sum to the logit minus that of the start, up to integration error.
    """
    module.eval()
    device = sequences.device
    attributions = torch.zeros(len(sequences.codes), 4, device=device)
    for rows, codes in sequences.iter_batches(get_batch_codes(module, device) // 2):
        is_base = codes != AMBIGUOUS_CODE
        one_hot = encode_one_hot(codes)
        uniform = is_base[:, :, None].expand_as(one_hot) / 4
        gradients = torch.zeros_like(one_hot)
        for step in range(INTEGRATION_STEPS):
            point = uniform.lerp(one_hot, (step + 0.5) / INTEGRATION_STEPS).requires_grad_()
            with torch.enable_grad(), autocast_for_inference(device):
                total = module.score_one_hot(point).sum()
            gradients += torch.autograd.grad(total, point)[0] / INTEGRATION_STEPS
        gradients -= gradients.mean(2, keepdim=True)
        index, position = is_base.nonzero().unbind(1)
        attributions[sequences.starts[rows[index]] + position] = gradients[index, position]
    result: np.ndarray = attributions.cpu().numpy()
    return result
