"""A DNA language model from Hugging Face, with a single-logit classification head."""

import contextlib
import os
import pickle
import re
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..errors import InputError, format_list
from ..sequences.collection import Sequences
from .serialization import Arrays, Settings
from .torch_support import TorchModel, format_error, import_backend, import_optional

TRUST_VARIABLE = "MOTIFSCAN_TRUST_REMOTE_CODE"

_FILE_NAME = re.compile(r"\w[\w.-]*")
_TEST_SEQUENCE = "GATTACAGGCTTAACCGTAGCATCGATCCGGAATTCTGACTCAGCGCATATGCAAGTCCT"
# Parameters that a language model checkpoint lacks, or that are computed rather than learned.
_OPTIONAL_KEY = re.compile("pooler|contact_head|inv_freq|position_ids")


class FineTuned(TorchModel):
    """A pretrained model with its tokenizer."""

    id = "fine-tuned"
    kind = "fine-tuned"
    window = 1

    def __init__(self, classifier: Any, tokenizer: Any, unloaded_keys: Sequence[str]) -> None:
        self.tokenizer, self._unloaded_keys = tokenizer, unloaded_keys
        uses_mask = "attention_mask" in tokenizer.model_input_names
        padding_token = classifier.config.pad_token_id or 0
        self.module = import_backend().TokenClassifier(classifier, padding_token, uses_mask)
        self._is_probed = False

    @classmethod
    def from_pretrained(
        cls, source: str | os.PathLike[str], trust_remote_code: bool, safetensors_only: bool = False
    ) -> Self:
        """Load the model from `source`, a hub name or a directory.

        Without safetensors files, .bin weights are read by torch's loader that runs no code.
        """
        import_optional("torch")
        transformers = import_optional("transformers")
        options = {"trust_remote_code": trust_remote_code or os.environ.get(TRUST_VARIABLE) == "1"}
        # Otherwise transformers asks a web service to convert .bin weights.
        os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
        try:
            with _suppress_logging():
                config = transformers.AutoConfig.from_pretrained(source, num_labels=1, **options)
                tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
                options |= {"ignore_mismatched_sizes": True, "weights_only": True}
                options |= {"use_safetensors": True} if safetensors_only else {}
                module, info = transformers.AutoModelForSequenceClassification.from_pretrained(
                    source, config=config, output_loading_info=True, **options
                )
        # The hub client, the file readers and remote code raise unrelated exception types.
        except Exception as error:
            raise InputError(
                f"cannot load the pretrained model: {_describe_failure(error)}"
            ) from None
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        if getattr(module.config, "pad_token_id", None) is None:
            module.config.pad_token_id = tokenizer.pad_token_id
        mismatched = (key if isinstance(key, str) else key[0] for key in info["mismatched_keys"])
        return cls(module.float(), tokenizer, [*mismatched, *info["missing_keys"]])

    @property
    def max_tokens(self) -> int:
        # ESM-like models number positions from the index after the padding token.
        positions = getattr(self.module.classifier.config, "max_position_embeddings", 10**9) - 2
        return int(min(self.tokenizer.model_max_length, positions))

    def validate_trainable(self) -> None:
        """Raise `InputError` if the tokenizer cannot encode DNA or base weights did not load."""
        tokens = self.tokenizer(_TEST_SEQUENCE, add_special_tokens=False)["input_ids"]
        if 10 * (unknown := tokens.count(self.tokenizer.unk_token_id)) > len(tokens) or not tokens:
            raise InputError(
                f"the tokenizer cannot encode raw DNA ({unknown} of {len(tokens)} tokens are unknown); "
                "use a model that does not expect space-separated k-mers"
            )
        prefix = f"{self.module.classifier.base_model_prefix}."
        base_keys = (key for key in self._unloaded_keys if key.startswith(prefix))
        if missing := sorted(key for key in base_keys if not _OPTIONAL_KEY.search(key)):
            raise InputError(
                f"the weights do not match the configuration: {format_list(missing, 3)}"
            )

    def encode_sequences(self, sequences: Sequences, device: Any) -> Any:
        if not self._is_probed:
            self._probe_module(device)
        tokens, counts = self.tokenize(sequences.core.to_strings(0, len(sequences)))
        backend = import_backend()
        return backend.EncodedSequences.from_arrays(tokens, counts, device, backend.PADDING_CODE)

    def tokenize(self, sequences: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the concatenated token identifiers, and each sequence's token count."""
        with _suppress_logging():
            tokens, counts = import_backend().tokenize_sequences(self.tokenizer, sequences)
        if (count := counts.max()) > self.max_tokens:
            raise InputError(
                f"a sequence has {count:,} tokens, but the model's limit is {self.max_tokens:,}; "
                "use shorter sequences, or set `width`"
            )
        return tokens, counts

    def _probe_module(self, device: Any) -> None:
        """Run the model once, to detect an effect of padding and to report a failure clearly."""
        tokens, _ = self.tokenize([_TEST_SEQUENCE[:12]])
        row = import_optional("torch").tensor(tokens[None], device=device)
        try:
            with _suppress_logging():
                self.module.to(device).detect_padding_effect(row)
        except Exception as error:
            reason = _describe_failure(error)
            raise InputError(f"cannot run the pretrained model on {device}: {reason}") from None
        self._is_probed = True

    def _serialize(self) -> tuple[Settings, Arrays]:
        with tempfile.TemporaryDirectory() as directory, _suppress_logging():
            self.module.classifier.save_pretrained(directory)
            self.tokenizer.save_pretrained(directory)
            files = sorted(path for path in Path(directory).iterdir() if path.is_file())
            return {}, {path.name: np.fromfile(path, np.uint8) for path in files}

    @classmethod
    def _deserialize(cls, settings: Settings, arrays: Arrays) -> Self:
        with tempfile.TemporaryDirectory() as directory:
            for name, array in arrays.items():
                if not _FILE_NAME.fullmatch(name):
                    raise InputError(f"the model contains an invalid file name: {name[:50]!r}")
                array.tofile(Path(directory, name))
            return cls.from_pretrained(
                directory, settings["trust_remote_code"], safetensors_only=True
            )


def _describe_failure(error: Exception) -> str:
    """Return the cause of `error`, without transformers' advice on options that users lack."""
    message = format_error(error)
    if "trust_remote_code" in str(error):
        remedy = f"if you trust it, pass `trust_remote_code=True` or set {TRUST_VARIABLE}=1"
        return f"it contains custom code; {remedy}"
    if isinstance(error, pickle.UnpicklingError):
        return "its .bin file is corrupt, or contains objects other than tensors"
    files = (frame.filename for frame in traceback.extract_tb(error.__traceback__))
    is_custom = any("transformers_modules" in file for file in files)
    if is_custom and isinstance(error, ImportError | AttributeError | TypeError):
        version = import_optional("transformers").__version__
        # An ImportError ends with a local path in parentheses.
        cause = re.sub(r" \(.*\.py\)$", "", message)
        return f"its custom code is incompatible with transformers {version} ({cause})"
    return message


@contextlib.contextmanager
def _suppress_logging() -> Iterator[None]:
    """Suppress transformers' progress bars and its warning about the new head."""
    logging = import_optional("transformers").utils.logging
    level, has_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_progress_bar:
            logging.enable_progress_bar()
