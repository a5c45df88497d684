"""The adapter of a Hugging Face sequence classifier."""

import torch

PADDING_CODE = -1
"""Not a token, since some tokenizers pad with their end-of-sequence token."""


class TokenClassifier(torch.nn.Module):
    """Maps token identifiers, padded on the right with `PADDING_CODE`, to logits."""

    cpu_batch_codes = 2_000
    cuda_batch_codes = 16_000
    # Model code may synchronize with the host, which a CUDA graph cannot capture.
    is_capturable = False

    def __init__(self, classifier: torch.nn.Module, padding_token: int, uses_mask: bool) -> None:
        super().__init__()
        self.classifier, self.padding_token, self.uses_mask = classifier, padding_token, uses_mask
        self.ignores_padding = False

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        if self.ignores_padding:
            return self._classify(tokens)
        lengths = (tokens != PADDING_CODE).sum(1)
        logits = torch.empty(len(tokens), device=tokens.device)
        for length in lengths.unique().tolist():
            logits[lengths == length] = self._classify(tokens[lengths == length, :length])
        return logits

    def _classify(self, tokens: torch.Tensor) -> torch.Tensor:
        is_token = tokens != PADDING_CODE
        inputs = {"input_ids": torch.where(is_token, tokens, self.padding_token).long()}
        if self.uses_mask:
            inputs["attention_mask"] = is_token.long()
        return self.classifier(**inputs).logits[:, 0].float()

    @torch.no_grad()
    def detect_padding_effect(self, tokens: torch.Tensor) -> None:
        """Set `ignores_padding` by scoring one row of `tokens` with and without padding.

        Caduceus, for example, averages over padding, so only rows of one length can share a call.
        """
        self.eval()
        padded = torch.cat([tokens, torch.full_like(tokens, PADDING_CODE)], 1)
        logits = self._classify(tokens), self._classify(padded)
        self.ignores_padding = torch.allclose(*logits, rtol=1e-5, atol=1e-5)
