"""Conversion of sequences to token identifiers."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

type _RowTokenizer = Callable[[list[str]], list[list[int]]]

_NOT_A_BASE = re.compile("[^ACGT]")
_BATCH_SIZE = 10_000
_KMER_LENGTH = 6


def tokenize_sequences(tokenizer: Any, sequences: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated token identifiers of `sequences`, and the token count of each."""
    tokenize_rows = _create_row_tokenizer(tokenizer)
    tokens, counts = [], []
    for start in range(0, len(sequences), _BATCH_SIZE):
        batch = sequences[start : start + _BATCH_SIZE]
        rows = tokenize_rows(
            [_NOT_A_BASE.sub("N", text.upper().replace("U", "T")) for text in batch]
        )
        tokens.append(np.fromiter(itertools.chain(*rows), np.int32))
        counts.append(np.array([len(row) for row in rows]))
    return np.concatenate(tokens), np.concatenate(counts)


def _create_row_tokenizer(tokenizer: Any) -> _RowTokenizer:
    """Return a dictionary lookup for the Nucleotide Transformer's 6-mers, or else `tokenizer`.

    `EsmTokenizer` walks a trie in Python, which takes longer than the model does on a GPU.
    """

    def call_tokenizer(texts: list[str]) -> list[list[int]]:
        return list(tokenizer(texts, return_attention_mask=False)["input_ids"])

    if type(tokenizer).__name__ != "EsmTokenizer":
        return call_tokenizer
    vocabulary = {k: v for k, v in tokenizer.get_vocab().items() if re.fullmatch("[ACGTN]+", k)}
    kmers = map("".join, itertools.product("ACGT", repeat=_KMER_LENGTH))
    if vocabulary.keys() != {*kmers, *"ACGTN"}:
        return call_tokenizer
    pattern = re.compile(f"[ACGT]{{{_KMER_LENGTH}}}|.")

    def look_up_tokens(text: str) -> list[int]:
        identifiers = [vocabulary[token] for token in pattern.findall(text)]
        return list(tokenizer.build_inputs_with_special_tokens(identifiers))

    return lambda texts: [look_up_tokens(text) for text in texts]
