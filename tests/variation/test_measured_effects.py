import pytest
from measured_variants import compute_direction_auroc, compute_mpra_correlation


@pytest.fixture
def data(reference):
    return reference / "attributions/data"


def test_effect_size_predicts_allele_specific_ctcf_binding(data, ctcf):
    assert compute_direction_auroc(ctcf, data / "asb_ctcf.tsv.gz", "effect_size") >= 0.83


def test_effect_size_sum_predicts_dsqtl_direction(data, jaspar):
    assert compute_direction_auroc(jaspar, data / "dsqtl.tsv.gz", "effect_size_sum") >= 0.77


def test_effect_size_sum_correlates_with_mpra(data, jaspar):
    assert compute_mpra_correlation(jaspar, data, "effect_size_sum") >= 0.27
