import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from simulation import format_fasta, simulate_contrast

import motifscan as ms

POSITIVES, NEGATIVES = simulate_contrast(1, 30)
MOTIFS = "iupac:TGACGTCA,CANNTG"
SMALL_KERNEL = {"word_length": 6, "informative": 4}
TRAINERS = {
    "linear": lambda: ms.train.svm(
        POSITIVES, NEGATIVES, masks=3, id="x", name="CREB1", **SMALL_KERNEL
    ),
    "kernel": lambda: ms.train.svm(
        POSITIVES, NEGATIVES, kernel="wgkmrbf", gamma=2, half_life=20, **SMALL_KERNEL
    ),
    "forest": lambda: ms.train.forest(POSITIVES, NEGATIVES, motifs=MOTIFS, trees=3),
    "logistic": lambda: ms.train.forest(POSITIVES, NEGATIVES, motifs=MOTIFS, classifier="logistic"),
}
LSGKM = """svm_type c_svc
kernel_type gkm_cnt
L 4
k 3
d 1
nr_class 2
total_sv 2
rho 0.25
label 1 -1
nr_sv 1 1
SV
1.5 ACCGGAAGT
-1.5 TTTTTTTTT
"""


@pytest.fixture(params=TRAINERS)
def saved_model(request, tmp_path):
    model = TRAINERS[request.param]()
    model.save(tmp_path / "saved.model")
    return model, tmp_path / "saved.model"


def rewrite_archive(path, header=(), **members):
    """Copy a model file, overriding `header` entries and array `members`."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(path.with_suffix(".new"), "w") as new:
        new.writestr("model.json", json.dumps(json.loads(old.read("model.json")) | dict(header)))
        for name in old.namelist()[1:]:
            data = io.BytesIO()
            np.save(data, members.get(name[:-4], np.load(io.BytesIO(old.read(name)))))
            new.writestr(name, data.getvalue())
    return path.with_suffix(".new")


def test_model_round_trips_through_file_and_pickle(saved_model):
    model, path = saved_model
    expected = model.predict(POSITIVES + NEGATIVES)
    for copy in ms.read_model(path), pickle.loads(pickle.dumps(model)):
        assert (copy.id, copy.name, copy.threshold) == (model.id, model.name, model.threshold)
        np.testing.assert_array_equal(copy.predict(POSITIVES + NEGATIVES), expected)
    for source in path, str(path), path.parent, [path, "jaspar:MA0139.2"]:
        np.testing.assert_array_equal(
            ms.score_matrix(source, POSITIVES + NEGATIVES)[:, 0], expected
        )


def test_read_model_rejects_corruption_or_predicts_identically(saved_model, rng):
    model, path = saved_model
    data, expected = path.read_bytes(), model.predict(POSITIVES)
    for length in 5, 35, 200, len(data) - 1:
        path.write_bytes(data[:length])
        with pytest.raises(ms.InputError, match=r"saved\.model: the model file is corrupt"):
            ms.score(path, POSITIVES)
    rejected_count = 0
    for i in [*rng.integers(len(data), size=60), *range(len(data) - 120, len(data), 2)]:
        path.write_bytes(data[:i] + bytes([data[i] ^ 1 << rng.integers(8)]) + data[i + 1 :])
        try:
            np.testing.assert_array_equal(ms.read_model(path).predict(POSITIVES), expected)
        except ms.InputError:
            rejected_count += 1
    assert rejected_count > 50


def test_read_model_rejects_inconsistent_arrays(saved_model):
    _, path = saved_model
    with zipfile.ZipFile(path) as archive:
        names = [name[:-4] for name in archive.namelist()[1:]]
    for name in names:
        for array in np.array([{}], object), np.array([np.nan]), np.full((7, 3), 10**6, np.uint32):
            with pytest.raises(ms.InputError, match=r"saved\.new"):
                ms.read_model(rewrite_archive(path, **{name: array}))


def test_read_model_requests_upgrade_for_newer_format(tmp_path, cli, write):
    TRAINERS["linear"]().save(path := tmp_path / "saved.model")
    write("test.fa", format_fasta(POSITIVES))
    for header in {"version": 2}, {"kind": "transformer"}:
        cli("score", rewrite_archive(path, header), "test.fa").assert_error(
            1, "saved.new", "upgrade"
        )


def test_write_lsgkm_round_trips(tmp_path):
    model = TRAINERS["kernel"]()
    ms.train.write_lsgkm(model, tmp_path / "x.model.txt.gz")
    copy = ms.read_model(tmp_path / "x.model.txt.gz")
    assert (copy.id, copy.kernel) == ("x", model.kernel)
    np.testing.assert_allclose(copy.predict(POSITIVES), model.predict(POSITIVES), atol=1e-12)


@pytest.mark.parametrize(
    "text", [LSGKM, "\ufeff" + LSGKM.replace("\n", " \r\n\r\n"), LSGKM.lower().replace(" ", "\t")]
)
def test_read_lsgkm_accepts_whitespace_and_case_variants(write, text):
    # A support vector's kernel with itself is 1, and these two share nothing.
    scores = ms.score_matrix(write("m.txt", text), ["ACCGGAAGT", "AAAAAAAAA"])
    np.testing.assert_allclose(scores[:, 0], [1.25, -1.75], atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L 4", "L 14", "line 3: `?word_length`? must be"),
        ("d 1", "d 2", "line 5: `?mismatches`? must be"),
        ("k 3", "k three", "line 4: cannot parse"),
        ("gkm_cnt", "rbf", "line 2: `?kernel`? must be one of"),
        ("gkm_cnt", "gkmrbf", "line 11: .* has no gamma"),
        ("rho 0.25", "rho nan", "line 8: cannot parse"),
        ("-1.5 TTTTTTTTT\n", "", "line 12: total_sv is 2, but 1"),
        ("1.5 ACCGGAAGT", "1,5 ACCGGAAGT", "line 12: expected a coefficient"),
        ("1.5 ACCGGAAGT", "1.5 1:0.5", "line 12: expected a coefficient"),
        ("TTTTTTTTT\n", "TTTTT", "line 13: .* truncated"),
    ],
)
def test_read_lsgkm_error_reports_line_number(write, old, new, message):
    with pytest.raises(ms.InputError, match=rf"m\.txt, {message}"):
        ms.score(write("m.txt", LSGKM.replace(old, new)), POSITIVES)


def test_read_model_rejects_other_formats(write):
    with pytest.raises(ms.InputError, match="expected a motifscan model"):
        ms.read_model(write("m.txt", format_fasta(POSITIVES)))
