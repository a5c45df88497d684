from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o

MODEL_FILE = o.make_output("The model file to write.", "MODEL", default=o.REQUIRED)
ID = o.make_option(
    str,
    "The model's identifier in tables. By default the file's name.",
    metavar="TEXT",
    panel=o.Panel.OUTPUT,
)
NAME = o.make_shared_option(str, "name", "TEXT", panel=o.Panel.OUTPUT, default="")


def _validate_model_path(output: Path) -> None:
    """Reject a directory or standard output before training starts."""
    if output.is_dir() or str(output) == "-":
        raise ms.UsageError(f"`output` must be a model file in an existing directory, not {output}")


@o.declare_command(
    "svm",
    positives=o.POSITIVES,
    output=MODEL_FILE,
    negatives=o.NEGATIVES,
    kernel=o.make_option(
        str,
        "One of LS-GKM's, by name or number 0 to 5: gkm_cnt, gkm_estfull, gkm_esttrunc, gkmrbf, "
        "wgkm, wgkmrbf. By default, the linear solver.",
        metavar="NAME",
    ),
    word_length=o.make_option(
        int, "The span of a gapped k-mer: LS-GKM's l.", metavar="L", default=constants.WORD_LENGTH
    ),
    informative=o.make_option(
        int, "The positions that count: its k.", metavar="K", default=constants.INFORMATIVE
    ),
    mismatches=o.make_option(int, "A kernel's d; 3 by default.", metavar="D"),
    masks=o.make_option(
        int, "The linear solver's gap patterns.", metavar="N", default=constants.MASKS
    ),
    cost=o.make_option(float, "The cost of a margin error.", metavar="C", default=constants.COST),
    positive_weight=o.make_option(
        float, "Its factor for positives.", metavar="X", default=constants.POSITIVE_WEIGHT
    ),
    gamma=o.make_option(
        float, "The gamma of the RBF kernels.", metavar="X", default=constants.GAMMA
    ),
    peak_weight=o.make_option(
        int, "The weight of the central k-mer.", metavar="M", default=constants.PEAK_WEIGHT
    ),
    half_life=o.make_option(
        float, "The distance that halves it.", metavar="H", default=constants.HALF_LIFE
    ),
    single_strand=o.SINGLE_STRAND,
    tolerance=o.make_option(
        float, "The stopping tolerance: by default 0.1, or 0.001 with a kernel.", metavar="X"
    ),
    cache=o.make_option(
        int, "The memory for a kernel's rows.", metavar="MB", default=constants.CACHE_MEGABYTES
    ),
    format=o.make_option(
        Literal["motifscan", "lsgkm"],
        "The model file's format; lsgkm needs a kernel.",
        panel=o.Panel.OUTPUT,
        default="motifscan",
    ),
    save=o.make_extra_output(
        "Also write motifs made from its importances.", "--save-motifs", metavar="FILE.meme"
    ),
    id=ID,
    name=NAME,
    **o.REGIONS,
    seed=o.SEED,
    threads=o.THREADS,
)
def train_svm(
    output: Path, format: str, save: Path | None, id: str | None, **arguments: Any
) -> None:
    """Train a gapped k-mer SVM.

    Example:
    motifscan train svm --positives example:tp73 --genome example:genome -o tp73.model
    """
    if format == "lsgkm" and arguments["kernel"] in (None, "linear"):
        raise ms.UsageError("`format='lsgkm'` needs a `kernel` other than linear")
    _validate_model_path(output)
    motif_count = 0 if save is None else constants.NEW_MOTIF_COUNT
    model = ms.train.svm(id=id or output.stem, motif_count=motif_count, **arguments)
    if format == "lsgkm":
        ms.train.write_lsgkm(model, output)
    else:
        model.save(output)
    if save is not None and model.motifs:
        ms.convert(model.motifs, save)


@o.declare_command(
    "forest",
    positives=o.POSITIVES,
    motifs=o.make_option(
        str,
        "The motifs whose best hits are the features.",
        metavar="MOTIFS",
        panel=o.Panel.INPUT,
        default=o.REQUIRED,
    ),
    output=MODEL_FILE,
    negatives=o.NEGATIVES,
    **o.SELECTION,
    classifier=o.make_option(
        Literal["forest", "logistic"],
        "A random forest or a logistic regression.",
        default=constants.CLASSIFIER,
    ),
    trees=o.make_option(int, "The number of trees.", metavar="N", default=constants.TREES),
    depth=o.make_option(int, "Their maximum depth.", metavar="N", default=constants.DEPTH),
    test=o.make_option(
        Path, "Other positives to test on; after --split train, their test split.", metavar="FILE"
    ),
    test_negatives=o.make_option(
        Path, "The test's random negatives. By default they are drawn.", metavar="FILE"
    ),
    aliens=o.make_option(Path, "Other factors' peaks, as negatives of the test.", metavar="FILE"),
    id=ID,
    name=NAME,
    **o.REGIONS,
    seed=o.SEED,
    threads=o.THREADS,
)
def train_forest(
    output: Path,
    test: Path | None,
    test_negatives: Path | None,
    aliens: Path | None,
    id: str | None,
    **arguments: Any,
) -> None:
    """Train a forest on the best hits of motifs, and print each motif's importance.

    Example:
    motifscan train forest --motifs jaspar:TP73,FOS --positives example:tp73 -o forest.model
    """
    if test is None and (test_negatives or aliens):
        raise ms.UsageError("`test_negatives` and `aliens` need `test`")
    _validate_model_path(output)
    model = ms.train.forest(id=id or output.stem, **arguments)
    table = model.importances.sort("importance", descending=True, maintain_order=True)
    if test is not None:
        names = [*o.omit_options(o.REGIONS, "top", "chromosomes"), "seed", "threads"]
        test_arguments = {name: arguments[name] for name in names}
        test_arguments["split"] = "test" if arguments["split"] == "train" else None
        table = ms.train.assess_forest(model, test, test_negatives, aliens=aliens, **test_arguments)
    model.save(output)
    ms.write_table(table)


@o.declare_command(
    "neural",
    positives=o.POSITIVES,
    output=MODEL_FILE,
    negatives=o.NEGATIVES,
    architecture=o.make_option(
        constants.Architecture.__value__,
        "residual combines nearby sites; additive is a sum with one term per filter.",
        default=constants.ARCHITECTURE,
    ),
    pretrained=o.make_option(str, "A Hugging Face model to fine-tune.", metavar="NAME_OR_DIR"),
    trust_remote_code=o.make_switch("Let that model run code of its own.", "--trust-remote-code"),
    filters=o.make_option(
        int, "The number of filters: by default 128, or 32 if additive.", metavar="N"
    ),
    filter_width=o.make_option(int, "Their width: by default 19, or 11 if additive.", metavar="W"),
    save=o.make_extra_output("Also write them as motifs.", "--save-motifs", metavar="FILE.meme"),
    epochs=o.make_option(
        int, "By default 16; at most 60 if additive, or 3 if pretrained.", metavar="N"
    ),
    batch_size=o.make_option(
        int,
        "The sequences in a step: by default 128; 64 if additive, 16 if pretrained.",
        metavar="N",
    ),
    learning_rate=o.make_option(
        float, "By default 0.005; 0.02 if additive, 2e-5 if pretrained.", metavar="X"
    ),
    device=o.make_option(
        str,
        "Such as cpu or cuda:1. By default a GPU if there is one.",
        metavar="NAME",
        panel=o.Panel.RUNNING,
    ),
    id=ID,
    name=NAME,
    **o.REGIONS,
    seed=o.SEED,
    threads=o.THREADS,
)
def train_network(output: Path, save: Path | None, id: str | None, **arguments: Any) -> None:
    """Train a neural network, or fine-tune a pretrained one. Needs the extra 'neural'.

    Example:
    motifscan train neural --positives example:tp73 --epochs 3 -o network.model
    """
    has_filters = arguments["pretrained"] is None
    if save is not None and not has_filters:
        raise ms.UsageError("`save` excludes `pretrained`: a pretrained model has no filters")
    _validate_model_path(output)
    model: Any = ms.train.neural(id=id or output.stem, **arguments)
    model.save(output)
    if save is not None:
        ms.convert(model.motifs, save)
    if has_filters:
        ms.write_table(model.importances)


@o.declare_command(
    "sitega",
    positives=o.POSITIVES,
    negatives=o.NEGATIVES,
    output=o.make_output("The file to write, in SiteGA's format.", "MODEL.mat", default=o.REQUIRED),
    save=o.make_extra_output(
        "Also write the frequency matrix of its sites.", "--save-motifs", metavar="FILE.meme"
    ),
    id=ID,
    length=o.make_option(int, "The width of a site. By default, cross-validated.", metavar="W"),
    features=o.make_option(int, "The number of features. By default, likewise.", metavar="K"),
    **o.REGIONS,
    seed=o.SEED,
    threads=o.THREADS,
)
def train_sitega(**arguments: Any) -> None:
    """Train a SiteGA model of dinucleotide features.

    Example:
    motifscan train sitega --positives example:tp73 --genome example:genome -o tp73.mat
    """
    _validate_model_path(arguments["output"])
    ms.train.sitega(**arguments)
