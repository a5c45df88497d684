"""Write the fixtures of the installed release to a directory named after its version."""

import json
import shutil
import tempfile
from pathlib import Path

import polars as pl

import motifscan as ms

directory = Path(__file__).parent / ms.__version__
directory.mkdir()
sequence = ms.read_sequences("example:chr20")[0]
starts = ms.scan("jaspar:MA0139.2", "example:chr20")["start"][:30]
positives = [sequence[start - 10 : start + 30] for start in starts]
models = {
    "linear": ms.train.svm(positives, word_length=5, informative=3, masks=4, id="linear"),
    "kernel": ms.train.svm(positives, kernel=4, word_length=6, informative=4, id="kernel"),
    "forest": ms.train.forest(positives, motifs="jaspar:MA0139.2,MA0035.5", trees=3, depth=3),
    "network": ms.train.neural(positives, filters=2, filter_width=6, epochs=2, device="cpu"),
}
expected = {"sequences": [*positives[:3], sequence[:40]]}
for name, model in models.items():
    model.save(directory / f"{name}.model")
    expected[name] = model.predict(expected["sequences"]).tolist()
table = ms.thresholds(
    "jaspar:MA0035.5", calibration="example:chr20", save=directory / "err.parquet"
)
expected["err"] = table["score"].item()
with tempfile.TemporaryDirectory() as study_directory:
    ms.study.example(study_directory)
    for sheet in ("datasets.csv", "motifs.csv"):
        pl.read_csv(Path(study_directory, sheet)).filter(factor="GATA3").write_csv(
            Path(study_directory, sheet)
        )
    study = ms.study.run(
        Path(study_directory, "datasets.csv"),
        Path(study_directory, "motifs.csv"),
        Path(study_directory, "out"),
    )
    expected["best"] = study.best["motif"].to_list()
    expected["rows"] = {name: len(study.table(name)) for name in study.record["tables"]}
    ignored = shutil.ignore_patterns("tasks", "index.html", ".lock")
    shutil.copytree(study.directory, directory / "study", ignore=ignored)
(directory / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
