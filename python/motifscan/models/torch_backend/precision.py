"""Mixed precision, which is used on CUDA devices only."""

from typing import Any

import torch


def autocast_for_training(device: torch.device) -> Any:
    """Return a bfloat16 context, which needs no loss scaling. GPUs before Ampere use float32."""
    is_supported = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    # CUDA graphs cannot capture the cache of converted weights.
    return torch.autocast("cuda", torch.bfloat16, enabled=is_supported, cache_enabled=False)


def autocast_for_inference(device: torch.device) -> Any:
    """Return a float16 context: mutagenesis subtracts scores, and bfloat16 has 3 fewer bits."""
    return torch.autocast("cuda", torch.float16, enabled=device.type == "cuda")


def disable_autocast() -> Any:
    return torch.autocast("cuda", enabled=False)
