"""These tests need the extra `neural`; scripts/test-neural installs it."""

import ast
import itertools
import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from simulation import format_fasta, reverse_complement, simulate_contrast

import motifscan as ms

pytestmark = pytest.mark.neural

SMALL_NETWORK = {"filters": 6, "filter_width": 12, "threads": 1, "device": "cpu"}
TUNING = {"epochs": 5, "learning_rate": 3e-3, "threads": 1, "device": "cpu"}
REMOTE_CODE = """
from transformers import EsmConfig, EsmForSequenceClassification

open({marker!r}, "w").close()

class CustomConfig(EsmConfig):
    model_type = "custom-esm"

class CustomModel(EsmForSequenceClassification):
    config_class = CustomConfig
"""


@pytest.fixture(scope="module", params=["residual", "additive"])
def network(request):
    options = SMALL_NETWORK | {"architecture": request.param, "epochs": 10, "batch_size": 32}
    return ms.train.neural(*simulate_contrast(1, 300), **options)


@pytest.fixture
def tiny_model(tmp_path):
    """An untrained Nucleotide Transformer: ESM as a masked language model of 6-mers."""
    import torch
    import transformers

    hexamers = map("".join, itertools.product("ATCG", repeat=6))
    tokens = ["<unk>", "<pad>", "<mask>", "<cls>", *hexamers, *"ATCGN"]
    (tmp_path / "vocab.txt").write_text("\n".join(tokens))
    directory, sizes = tmp_path / "tiny", {"hidden_size": 16, "intermediate_size": 32}
    transformers.EsmTokenizer(str(tmp_path / "vocab.txt"), eos_token=None).save_pretrained(
        directory
    )
    config = transformers.EsmConfig(
        vocab_size=len(tokens),
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=42,
        pad_token_id=1,
        mask_token_id=2,
        **sizes,
    )
    torch.manual_seed(0)
    transformers.EsmForMaskedLM(config).save_pretrained(directory)
    return directory


@pytest.fixture
def add_custom_code(tmp_path, monkeypatch):
    modules = str(tmp_path / "modules")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", modules)
    for name in [name for name in sys.modules if name.startswith("transformers_modules")]:
        monkeypatch.delitem(sys.modules, name)

    def write_code(directory, code):
        (directory / "custom.py").write_text(code)
        classes = {
            "AutoConfig": "custom.CustomConfig",
            "AutoModelForSequenceClassification": "custom.CustomModel",
        }
        config = json.loads((directory / "config.json").read_text())
        config |= {"model_type": "custom-esm", "auto_map": classes}
        (directory / "config.json").write_text(json.dumps(config))

    return write_code


def simulate_token_sites(seed):
    """Simulate sites that are exactly one token, which a tiny model can learn."""
    _, sequences = simulate_contrast(seed, 600)
    positives = [sequence[:12] + "GATAAG" + sequence[18:] for sequence in sequences[:300]]
    return positives, sequences[300:]


def assert_round_trip(model, path, sequences):
    model.save(path)
    for copy in ms.read_model(path), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(copy.predict(sequences), model.predict(sequences), atol=1e-5)


def test_network_learns_site_as_top_filter(network):
    positives, negatives = map(network.predict, simulate_contrast(2))
    assert ms.metrics.auroc(positives, negatives) > 0.98
    assert np.mean([positives > network.threshold, negatives <= network.threshold]) > 0.9
    best = network.motifs[0].consensus
    assert "GACGTC" in best
    assert network.importances["importance"].is_sorted(descending=True)


def test_predict_is_invariant_to_strand_case_padding_and_batch(network):
    [sequence], [other] = simulate_contrast(3, 1)
    scores = network.predict(
        [
            sequence,
            reverse_complement(sequence),
            sequence.lower(),
            "NN" + sequence + "N",
            other * 9,
            "ACG",
        ]
    )
    np.testing.assert_allclose(scores[:4], network.predict([sequence])[0], atol=1e-4)
    assert np.isnan(scores).tolist() == [False] * 5 + [True]


def test_network_round_trips_through_file(network, tmp_path):
    assert_round_trip(network, tmp_path / "x.model", simulate_contrast(4)[0])
    assert ms.read_model(tmp_path / "x.model").motifs == network.motifs


def test_mutagenesis_equals_scores_of_each_mutant(network):
    [first, second], _ = simulate_contrast(8, 2)
    sequences = [first[:25].lower(), "ACG", "N" + second[:20] + "N" + second[20:]]
    actual = ms.mutagenesis(network, sequences)
    expected = ms.mutagenesis(lambda mutants: network.predict(mutants), sequences)
    assert actual.select("position", "alt").equals(expected.select("position", "alt"))
    np.testing.assert_allclose(actual["change"], expected["change"], atol=1e-4)


def test_importance_marks_site_and_tracks_score(network):
    positives, negatives = simulate_contrast(9, 20)
    table = ms.importance(network, positives + negatives)
    importances = table["importance"].to_numpy().reshape(40, -1)
    for sequence, row in zip(positives, importances, strict=False):
        start = max(sequence.find("TGACGTCATC"), sequence.find("GATGACGTCA"))
        assert start <= row.argmax() < start + 10
    assert np.corrcoef(importances.sum(1), network.predict(positives + negatives))[0, 1] > 0.99
    reverse = ms.importance(network, [reverse_complement(positives[0]), "ACGT" * 30, "ACG"])
    np.testing.assert_allclose(reverse["importance"][:60].reverse(), importances[0], atol=1e-4)


def test_residual_filters_start_from_motif_in_data():
    classes = simulate_contrast(10, 100, "CCACCAGGGGGC")
    model = ms.train.neural(*classes, filters=2, epochs=1, learning_rate=1e-6, threads=1)
    consensus = model.motifs["filter1"].consensus
    assert "CCAGGGGG" in consensus + reverse_complement(consensus)


def test_threshold_is_balanced_for_unequal_classes():
    positives, negatives = simulate_contrast(11, 500)[1][:50], simulate_contrast(12, 500)[1]
    model = ms.train.neural(positives, negatives, epochs=3, batch_size=16, **SMALL_NETWORK)
    # There is no signal, and the prior log-odds are -2.3.
    assert abs(model.predict(simulate_contrast(13, 200)[1]).mean()) < 0.5


def test_backend_imports_only_numpy_and_torch_and_parses_on_python_3_12():
    for path in Path(ms.__file__).parent.glob("models/torch_backend/*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 12))):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert node.level == 1
            elif isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", node.names[0].name)
                assert name.partition(".")[0] in {"numpy", "torch", *sys.stdlib_module_names}


def test_neural_is_deterministic_and_preserves_torch_rng():
    import torch

    classes, state = simulate_contrast(5, 20), torch.get_rng_state()
    a, b, c = (
        ms.train.neural(*classes, epochs=2, seed=s, **SMALL_NETWORK).predict(classes[0])
        for s in (1, 1, 2)
    )
    assert a.tolist() == b.tolist() != c.tolist()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("architecture", ["residual", "additive"])
def test_neural_command_writes_model_and_filters(cli, write, tmp_path, architecture):
    write("positives.fa", format_fasta(simulate_contrast(6, 5)[0]))
    command = "train", "neural", "--positives", "positives.fa", "-o", "net.model", "--epochs", 1
    table = cli(
        *command, "--filters", 3, "--architecture", architecture, "--save-motifs", "filters.meme"
    ).table
    assert table["motif"].to_list() == ms.read_motifs(tmp_path / "filters.meme").ids
    assert cli("score", "net.model", "positives.fa").table["score"].is_finite().all()
    cli(*command, "--device", "abacus").assert_error(2, "abacus")
    cli(*command, "--pretrained", tmp_path).assert_error(1, "cannot load")


def test_fine_tuned_model_learns_and_round_trips(tiny_model, tmp_path):
    model = ms.train.neural(*simulate_token_sites(1), pretrained=tiny_model, **TUNING)
    positives, negatives = simulate_token_sites(2)
    assert ms.metrics.auroc(model.predict(positives), model.predict(negatives)) > 0.9
    assert model.tokenize(["acgtacGGGGGGR"])[1].tolist() == [4]
    tiny_model.rename(tmp_path / "gone")
    assert_round_trip(model, tmp_path / "x.model", [*positives[:5], "ACGTNNACGT", ""])
    with pytest.raises(ms.InputError, match="limit is 40"):
        model.predict(["ACGT" * 100])


def test_remote_code_runs_only_when_trusted(
    tiny_model, tmp_path, cli, write, monkeypatch, add_custom_code
):
    marker = tmp_path / "ran"
    add_custom_code(tiny_model, REMOTE_CODE.format(marker=str(marker)))
    write("positives.fa", format_fasta(simulate_contrast(7, 10)[0]))
    command = (
        "train",
        "neural",
        "--positives",
        "positives.fa",
        "-o",
        "x.model",
        "--pretrained",
        tiny_model,
    )
    cli(*command).assert_error(1, "--trust-remote-code")
    assert not marker.exists()
    assert cli(*command, "--trust-remote-code", "--epochs", 1).code == 0
    marker.unlink()
    tiny_model.rename(tmp_path / "gone")
    cli("score", "x.model", "positives.fa").assert_error(1, "MOTIFSCAN_TRUST_REMOTE_CODE")
    assert not marker.exists()
    monkeypatch.setenv("MOTIFSCAN_TRUST_REMOTE_CODE", "1")
    assert len(cli("score", "x.model", "positives.fa").table) == 10


def test_neural_rejects_untrainable_pretrained_model(tiny_model, tmp_path):
    import transformers

    config = transformers.AutoConfig.from_pretrained(tiny_model)
    config.intermediate_size *= 2
    config.save_pretrained(tiny_model)
    with pytest.raises(ms.InputError, match="weights do not match"):
        ms.train.neural(*simulate_token_sites(1), pretrained=tiny_model, **TUNING)
    (tmp_path / "vocab.txt").write_text("<unk>\n<pad>\n<mask>\n<cls>\nword")
    transformers.EsmTokenizer(str(tmp_path / "vocab.txt"), eos_token=None).save_pretrained(
        tiny_model
    )
    with pytest.raises(ms.InputError, match="cannot encode raw DNA"):
        ms.train.neural(*simulate_token_sites(1), pretrained=tiny_model, **TUNING)


def test_fine_tuned_score_is_independent_of_batch(tiny_model):
    import transformers

    transformers.AutoTokenizer.from_pretrained(tiny_model, padding_side="left").save_pretrained(
        tiny_model
    )
    model = ms.train.neural(*simulate_token_sites(1), pretrained=tiny_model, epochs=1)
    short = "ACGTACGGATTC"
    assert model.predict([short])[0] == pytest.approx(
        model.predict([short, short * 9])[0], abs=1e-5
    )


def test_model_that_averages_over_padding_is_scored_unpadded(tiny_model, tmp_path, add_custom_code):
    """Caduceus ignores the attention mask."""
    forward = """
    def forward(self, input_ids, attention_mask=None):
        return super().forward(input_ids, attention_mask=input_ids >= 0)
"""
    add_custom_code(tiny_model, REMOTE_CODE.format(marker=str(tmp_path / "ran")) + forward)
    sequences = [text[: 20 + 6 * i] for i, text in enumerate(simulate_contrast(1, 6)[0])]
    model = ms.train.neural(sequences, pretrained=tiny_model, trust_remote_code=True, epochs=1)
    assert not model.module.ignores_padding
    expected = [model.predict([sequence])[0] for sequence in sequences]
    np.testing.assert_allclose(model.predict(sequences), expected, atol=1e-6)


def test_code_for_older_transformers_is_rejected_with_cause(tiny_model, add_custom_code):
    """Nucleotide Transformer v2 has this import."""
    add_custom_code(
        tiny_model, "from transformers.modeling_utils import find_pruneable_heads_and_indices"
    )
    with pytest.raises(ms.InputError, match=r"incompatible with transformers 5.*find_pruneable"):
        ms.train.neural(*simulate_token_sites(1), pretrained=tiny_model, trust_remote_code=True)


def test_bin_weights_load_without_conversion_or_unpickled_objects(
    tiny_model, tmp_path, monkeypatch
):
    """DNABERT-2 has only .bin weights."""
    import safetensors.torch
    import torch

    classes, options = simulate_contrast(1, 10), {"pretrained": tiny_model, "epochs": 1}
    expected = ms.train.neural(*classes, **options).predict(classes[0])
    weights = safetensors.torch.load_file(tiny_model / "model.safetensors")
    torch.save(weights, tiny_model / "pytorch_model.bin")
    (tiny_model / "model.safetensors").unlink()
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    model = ms.train.neural(*classes, **options)
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"
    np.testing.assert_allclose(model.predict(classes[0]), expected, atol=1e-6)
    assert_round_trip(model, tmp_path / "x.model", classes[0])
    torch.save(weights | {"extra": Path("file")}, tiny_model / "pytorch_model.bin")
    with pytest.raises(ms.InputError, match="objects other than tensors"):
        ms.train.neural(*classes, **options)


def test_kmer_lookup_equals_tokenizer(tiny_model):
    import transformers

    from motifscan.models.torch_backend import tokenize_sequences

    rng, tokenizer = (
        np.random.default_rng(0),
        transformers.AutoTokenizer.from_pretrained(tiny_model),
    )
    frequencies = [0.23] * 4 + [0.08]
    sequences = ["".join(rng.choice(list("ACGTN"), 1 + i % 70, p=frequencies)) for i in range(500)]
    tokens, counts = tokenize_sequences(tokenizer, sequences)
    actual = [row.tolist() for row in np.split(tokens, counts.cumsum()[:-1])]
    assert actual == tokenizer(sequences)["input_ids"]


def test_study_models_fine_tunes_pretrained_model(tiny_model, tmp_path):
    ms.study.example(tmp_path / "demo")
    peaks, genome = str(tmp_path / "demo/CTCF.peaks.tsv"), tmp_path / "demo/genome.fa.gz"
    sheet = pl.DataFrame({"dataset": "a", "factor": "CTCF", "kind": "peaks", "path": [peaks]})
    options = {"models": "pretrained", "pretrained": tiny_model, "sizes": 20, "threads": 1}
    table = ms.study.models(sheet, tmp_path / "results", genome=genome, **options).table("models")
    assert table["model"].to_list() == ["pretrained"] * 8
    assert table["auroc"].is_finite().all()
