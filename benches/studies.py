"""Ranking, the task runner, the explorer and whole studies. Name cases to run fewer."""

import shutil
import time
from pathlib import Path

import harness
from harness import CHR20, REFERENCE, compare_timings, measure_command, print_header, print_row

import numpy as np
import polars as pl
from isolated.common import time_job

import motifscan as ms
from motifscan.study.simulation import Simulator


def measure_ranking():
    """Rank a table of Codebook's shape: 400 factors x 560 motifs x 19 datasets x 4 metrics."""
    factor, dataset, metric, motif = np.indices((400, 19, 4, 560), np.uint16).reshape(4, -1)
    table = pl.DataFrame({"f": factor, "d": dataset, "k": metric, "m": motif}).select(
        factor=pl.format("factor{}", "f"),
        motif=pl.format("factor{}.motif{}", "f", "m"),
        platform=pl.format("platform{}", pl.col("d") % 5),
        experiment=pl.format("experiment{}", pl.col("d") % 10),
        processing=pl.lit("raw"),
        dataset=pl.format("factor{}.dataset{}", "f", "d"),
        metric=pl.format("metric{}", "k"),
        value=np.random.default_rng(1).random(len(motif)),
    )
    table.write_parquet("metrics.parquet")
    print_header("Job; baseline", "job", "baseline", "ratio")
    compare_timings(
        f"rank {len(table):,} rows; sort them",
        lambda: ms.study.rank(table),
        time_job(lambda: table.sort("dataset", "metric", "value")),
    )
    usage = measure_command("study", "rank", "metrics.parquet", "-o", "ranks.parquet")
    print("`study rank` on them: {:.1f} s of CPU, {:.1f} s, {:.0f} MB".format(*usage))


def measure_runner():
    """Run all of JASPAR as each factor's motifs, on real peaks, reads and arrays."""
    data = REFERENCE / "benchmarks/data"
    rows = [
        (p.name.split("_")[1].split(".")[0], "peaks", p)
        for p in sorted(REFERENCE.glob("scanning/data/peaks/*CEBPB*"))
    ]
    rows += [("CEBPB", "pbm", path) for path in sorted(data.glob("pbm/Cebpb*"))]
    rows.append(("GATA3", "selex", data / "selex/GATA3*"))
    rows = [(f"d{i}", factor, kind, str(path)) for i, (factor, kind, path) in enumerate(rows)]
    datasets = pl.DataFrame(rows, ["dataset", "factor", "kind", "path"], orient="row")
    motifs = pl.DataFrame({"path": "jaspar:vertebrates", "factor": ["CEBPB", "GATA3"]})
    start_time = time.perf_counter()
    study = ms.study.run(datasets, motifs, "runner", genome=CHR20, threads=1)
    wall_seconds, tasks = time.perf_counter() - start_time, study.record["task_seconds"]
    print_header("Job; baseline", "job", "baseline", "ratio")
    task_seconds = sum(tasks.values())
    overhead = f"adds {wall_seconds / task_seconds - 1:.0%}"
    print_row("`study run`; its tasks (wall)", wall_seconds, task_seconds, overhead)
    print(tasks)


def measure_hundred():
    """Simulate 100 factors on 3 platforms; 15 experiments fail, 6 are swapped, 6 contaminated."""
    rng = np.random.default_rng(1)
    jaspar = ms.read_motifs("jaspar:vertebrates")
    known = list({motif.factor: motif for motif in jaspar if motif.width <= 20}.values())
    *selected, contaminant = (known[i] for i in rng.choice(len(known), 101, replace=False))
    truth = {f"F{number}": motif for number, motif in enumerate(selected)}
    kinds = ("peaks", "selex", "pbm")
    planted = {(factor, kind): ("valid", [truth[factor]]) for factor in truth for kind in kinds}
    for number in range(15):
        planted[f"F{number}", kinds[number % 3]] = "failed", []
    for number, kind in zip((15, 17, 19), kinds, strict=True):
        planted[f"F{number}", kind] = "swapped", [selected[number + 1]]
        planted[f"F{number + 1}", kind] = "swapped", [selected[number]]
    for number in range(21, 27):
        planted[f"F{number}", "selex"] = "contaminated", [contaminant]
    simulator = Simulator(Path(), len(truth), rng)
    methods = simulator.add_peaks, simulator.add_reads, simulator.add_array
    adders = dict(zip(kinds, methods, strict=True))
    for (factor, kind), (_, motifs) in planted.items():
        adders[kind](factor, motifs)
    simulator.write_genome_and_sheet()

    arguments = ["study", "run", "datasets.csv", "--discover", "-o", "out"]
    for label in ("100 factors", "run again"):
        usage = measure_command(*arguments, "--threads", 1)
        print(label, "{:.1f} s of CPU, {:.1f} s, {:.0f} MB".format(*usage))
    study = ms.study.read("out")
    conditions = {f"{factor}_{kind}": state for (factor, kind), (state, _) in planted.items()}
    verdicts = study.approval.with_columns(planted=pl.col("experiment").replace_strict(conditions))
    ms.write_table(verdicts.group_by("planted", "approved").len().sort("planted", "approved"))
    is_valid = pl.col("planted") == "valid"
    ms.write_table(verdicts.filter(~is_valid | pl.col("approved").ne_missing(True)))
    print("Artifacts:", *study.table("motifs").drop_nulls("artifact")["motif"])
    approved = ms.read_motifs("out/approved.meme")
    cosines = [ms.compare(motif, truth[motif.name])["similarity"].item() for motif in approved]
    print(
        f"{len(approved)} approved motifs; their cosine with the planted one has a median of",
        f"{np.median(cosines):.3f}, and is at least {min(cosines):.3f}",
    )


def measure_full_size():
    """Run one dataset of each kind at the default limits, and extrapolate for Codebook's 4,237."""
    rng, ctcf = np.random.default_rng(1), ms.read_motifs("jaspar:MA0139.2")[0]
    simulator = Simulator(Path(), 1, rng, peak_count=4000)
    simulator.add_peaks("CTCF", [ctcf])
    simulator.add_reads("CTCF", [ctcf], read_count=750_000)
    simulator.add_array("CTCF", [ctcf], probe_count=40_000)
    simulator.write_genome_and_sheet()
    # All of these score highly, so all need controls.
    perturbed = 0.8 * ctcf.probabilities + 0.2 * rng.dirichlet([1] * 4, (560, ctcf.width))
    motifs = [ms.Motif.from_probabilities(p, f"m{i}") for i, p in enumerate(perturbed)]
    sheet = pl.read_csv("datasets.csv")
    print_header("CPU seconds", "discovery and 33 motifs", "560 more", "x 4,237, core-hours")
    for kind in sheet["kind"]:
        sheet.filter(kind=kind).write_csv("one.csv")
        times = []
        # A factor's 11 experiments give up to 33 motifs; Codebook's tools gave it about 560.
        # The second run reuses the discovery results.
        for motif_subset in (motifs[:33], motifs):
            start_time = time.process_time()
            ms.study.run("one.csv", {"CTCF": motif_subset}, kind, discover=True, threads=1)
            times.append(time.process_time() - start_time)
        discovery_hours, total_hours = 4237 * np.cumsum(times) / 3600
        print_row(kind, *times, f"{discovery_hours:.0f}; with the 560, {total_hours:.0f}")


def measure_explorer():
    from playwright.sync_api import sync_playwright

    ms.study.example("example")
    rng, known = np.random.default_rng(1), ms.read_motifs("hocomoco:core")
    perturbed = (
        0.8 * m.probabilities + 0.2 * rng.dirichlet([1] * 4, m.width)
        for m in (known[i % len(known)] for i in range(20_000))
    )
    candidates = [ms.Motif.from_probabilities(p, f"m{i}") for i, p in enumerate(perturbed)]
    ms.convert(candidates, "many.meme")
    motifs = pl.DataFrame({"path": "many.meme", "factor": "CTCF"})
    ms.study.run("example/datasets.csv", motifs, "many", known=None, top=100, sample=500)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_time = time.perf_counter()
        page.goto(Path("many/index.html").resolve().as_uri() + "#factor=CTCF")
        page.wait_for_selector("text=of 20,000")
        load_seconds = time.perf_counter() - start_time
        latencies = [page.evaluate(_KEYSTROKE, query) for query in ("m", "m1", "m12", "m123", "")]
    size = Path("many/index.html").stat().st_size / 1e6
    print(
        f"The explorer, 20,000 motifs of one factor, {size:.1f} MB: loads in {load_seconds:.2f} s;",
        f"a keystroke takes at most {max(latencies):.0f} ms",
    )


_KEYSTROKE = """async (filter) => {
    const started = performance.now();
    change({ filter });
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() - started;
}"""

if __name__ == "__main__":
    harness.run_cases(globals())
