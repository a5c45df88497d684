"""Browser tests of the explorer and the HTML reports."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from studies import CTCF, GATA, run_discovery_study, simulate_study

import motifscan as ms

MARKUP = "</script><img/src=x/onerror=alert(1)>&amp;"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (executable := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    page, errors = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", errors.append)
    page.on("dialog", errors.append)
    page.on(
        "request", lambda request: request.url.startswith("http") and errors.append(request.url)
    )
    yield page
    page.context.close()
    assert not errors


def get_column_texts(page, number):
    return page.locator(f"#rows td:nth-child({number})").all_text_contents()


def get_listed_motifs(page):
    return page.locator("#rows td:has(small) a").all_text_contents()


def test_explorer_filters_restores_url_state_and_downloads(page, example_study):
    study = ms.study.read(example_study / "out")
    page.goto((study.directory / "index.html").as_uri())
    assert page.title() == "Motifs of CEBPB, CTCF and GATA3 on ChIP-seq, HT-SELEX and PBM"
    assert "an approved motif for 3 of 3 factors" in page.inner_text(".conclusion")
    assert get_listed_motifs(page) == study.best.filter(node="overall")["motif"].to_list()
    page.fill("#find-factor", "gat")
    page.click("#factor-list >> text=GATA3")
    page.select_option("#node", "PBM")
    ranks = study.ranks.filter(factor="GATA3", node="PBM")
    assert get_column_texts(page, 2) == [*map(str, ranks["rank"]), "artifact"]
    aurocs = dict(zip(get_listed_motifs(page), get_column_texts(page, 11), strict=True))
    pbm_aurocs = study.metrics.filter(dataset="GATA3_pbm", protocol="pbm", metric="auroc")
    for motif, auroc in pbm_aurocs.select("motif", "value").rows():
        assert float(aurocs[motif]) == pytest.approx(auroc, abs=0.001)
    page.fill("#find-motif", "JASPAR")
    page.check("#rows input")
    page.click("#rows a")
    url = page.url
    page.goto("about:blank")
    page.goto(url)
    auroc = study.metrics.filter(motif="MA0037.5", protocol="flanks", metric="auroc")["value"][0]
    assert f"auROC {auroc:.2f}"[:-1] in page.inner_text("#detail")
    assert get_listed_motifs(page) == ["MA0037.5"]
    page.fill("#find-motif", "")
    with page.expect_download() as download:
        page.click("#download")
    (saved,) = ms.read_motifs(download.value.path())
    np.testing.assert_allclose(
        saved.probabilities, ms.read_motifs("jaspar:MA0037.5")[0].probabilities, atol=1e-5
    )
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize(
    ("view", "expected_terms"),
    [
        ("", {"nearest known", "auROC", "experiments approved", "verdict"}),
        ("#factor=CTCF", {"rank", "nearest known", "auROC"}),
        ("#factor=CTCF&metric=auprc", {"rank", "nearest known", "auPRC"}),
    ],
)
def test_explorer_tables_fit_viewport_and_have_legend(page, study_results, view, expected_terms):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((study_results.directory / "index.html").as_uri() + view)
    assert set(page.locator("#key dt").all_text_contents()) == {*expected_terms, "–"}  # noqa: RUF001
    overflows = "(boxes) => boxes.map((box) => box.scrollWidth - box.clientWidth)"
    assert set(page.locator(".scroll").evaluate_all(overflows)) == {0}


def test_explorer_escapes_markup_in_names(page, example_study, tmp_path, ctcf):
    ms.convert(
        [ctcf.replace(id=f"{MARKUP}{i}", name=MARKUP) for i in range(60)], tmp_path / "m.meme"
    )
    names = dict.fromkeys(("dataset", "factor", "platform"), MARKUP)
    datasets = pl.DataFrame(names | {"kind": "pbm", "path": str(example_study / "CTCF.array.tsv")})
    motifs = pl.DataFrame({"path": str(tmp_path / "m.meme"), "factor": MARKUP, "tool": MARKUP})
    ms.study.run(datasets, motifs, tmp_path / "out", known=None, threads=1)
    page.goto((tmp_path / "out/index.html").as_uri())
    page.click("#rows td:nth-child(3) a")
    page.wait_for_selector("#detail h3")
    assert page.inner_text("#title") == MARKUP
    page.click("#next")
    page.wait_for_selector("text=31 to 60 of 60")
    assert page.locator("#rows td:nth-child(4) small").all_text_contents() == [MARKUP] * 30
    assert page.inner_text("#wins-by-tool span") == MARKUP
    assert page.locator("img").count() == 0


def test_explorer_lists_best_motif_first_and_counts_wins(page, study_results):
    page.goto((study_results.directory / "index.html").as_uri())
    tools = study_results.best.filter(node="overall").join(
        study_results.table("motifs"), on=["factor", "motif"]
    )
    bars = page.locator("#wins-by-tool span").all_text_contents()
    for tool, wins in zip(bars[::2], bars[1::2], strict=True):
        assert wins == f"{len(tools.filter(tool=tool))} of 3"
    assert len(bars) == 8
    for name in ("wins-by-platform", "wins-within", "wins-across", "transfer"):
        assert page.is_visible(f"#{name}")
    ranked = study_results.ranks.filter(level="overall")
    for name in ("width", "information"):
        assert page.locator(f"#by-{name} circle").count() == len(ranked)
    for factor, node, motif in study_results.best.select("factor", "node", "motif").rows():
        page.goto(
            (study_results.directory / "index.html").as_uri() + f"#factor={factor}&node={node}"
        )
        page.reload()
        assert get_listed_motifs(page)[0] == motif
    assert "Rows are ordered by rank" in page.inner_text("#count")


def test_explorer_explains_verdicts_and_nearest_motifs(page, tmp_path, rng):
    simulate_study(tmp_path, {"A": (CTCF, CTCF, GATA), "none": ("", None, None)})
    sheet = pl.read_csv(tmp_path / "datasets.csv")
    sheet = sheet.with_columns(pl.col("platform").replace("HT-SELEX", "overall"))
    sheet.write_csv(tmp_path / "datasets.csv")
    random_motif = ms.Motif.from_probabilities(rng.dirichlet([3] * 4, 12), "junk")
    study = run_discovery_study(tmp_path, {"A": random_motif}, count=1)
    page.goto((study.directory / "index.html").as_uri())
    assert "2 approved, 2 rejected" in page.inner_text(".conclusion")
    assert "it has a motif, but disagrees" in page.inner_text("#whole")
    assert "no motif" in page.inner_text("#rows tr:has-text('none')")
    page.click("#factor-list >> text=none")
    page.wait_for_selector("#agreement >> text=it gave no motif that works")
    page.click("#factor-list a[title=A]")
    page.wait_for_selector("#agreement >> text=A_pbm")
    assert page.locator("#agreement .badge").all_text_contents() == [
        "approved",
        "rejected",
        "approved",
    ]
    cell_texts = page.locator("#agreement tbody td.heat").all_text_contents()
    assert sum("✓" in text for text in cell_texts) == study.agreement["works"].sum() == 5
    nearest = dict(zip(get_listed_motifs(page), get_column_texts(page, 5), strict=True))
    assert re.fullmatch(r"CTCFq = \de-\d+", nearest["A_peaks.1"])
    assert nearest["junk"].startswith("no match")
    assert get_column_texts(page, 2)[-1] == "rejected"
    assert page.locator("#node option").all_text_contents() == [
        "Ranked overall",
        "Ranked on ChIP-seq",
        "Ranked on overall",
    ]


def test_report_table_sorts_on_header_click(page, tmp_path, jaspar, example_sequence):
    ms.quality(
        jaspar[:3] + jaspar.select("MA0139.2"),
        example_sequence,
        order=1,
        report=tmp_path / "r.html",
    )
    page.goto((tmp_path / "r.html").as_uri())
    page.click("th >> text=width")
    widths = page.locator("table").first.locator("td:nth-child(5)").all_text_contents()
    actual = list(map(int, widths))
    expected = sorted((m.width for m in [*jaspar[:3], jaspar["MA0139.2"]]), reverse=True)
    assert actual == expected
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
