"""The command line. A command parses, calls one public function and writes."""

import atexit
import gc
import importlib
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from .command_builder import Command, build_callback
from .options import CommandSpec

SECTIONS = {
    "Everyday": {
        "scan": "Find every site of motifs in sequences or a genome.",
        "analyze": "Find the known and new motifs in peaks, and write one report.",
        "enrich": "Test which known motifs are enriched in peaks, sets or promoters.",
        "discover": "Learn new motifs from peaks, SELEX reads or an array.",
        "activity": "Estimate motif activity in each sample of a table of counts.",
        "deviations": "Score motif accessibility in each single cell, as chromVAR does.",
        "spacing": "Find partners at a preferred distance from a motif.",
        "footprints": "Rank sites by ATAC-seq cuts, and compare conditions.",
        "variants": "Find the variants that make or break a site.",
        "score": "Give each sequence one score for each motif or model.",
    },
    "Motifs": {
        "motifs": "List motifs with their width, consensus and information.",
        "logo": "Draw sequence logos.",
        "compare": "Measure the similarity of motifs.",
        "cluster": "Cluster similar motifs, and merge each cluster.",
        "convert": "Write motifs in another format, trimmed or reverse-complemented.",
        "thresholds": "Show each motif's cut-off as a score and as a p-value.",
    },
    "Which motif or model is best?": {
        "evaluate": "Rank motifs and models by how well they tell positives from negatives.",
        "pairs": "Look for pairs of motifs that exclude each other; `spacing` finds partners.",
        "benchmark": "Run the published protocols on peaks, SELEX reads or arrays.",
        "quality": "Assess matrices by their score distributions.",
        "rebuild": "Rebuild a matrix from its sites at several widths, and compare.",
        "mutagenesis": "Score every substitution of a sequence, with any model.",
        "importance": "Attribute a model's score to the bases.",
        "patterns": "Find the motifs that a model has learned, in its attribution maps.",
        "train": "Train an SVM, a forest, a neural network or a SiteGA model.",
        "study": "Benchmark and rank many motifs on many datasets.",
    },
    "Sequences and experiments": {
        "sequences": "Extract regions, summit windows or promoters from a genome.",
        "negatives": "Make shuffled, matched or flanking negatives.",
        "background": "Count a Markov background model.",
        "kmers": "Count, score and compare k-mers.",
        "selex": "Check a SELEX experiment.",
        "pbm": "Normalise protein-binding microarrays.",
        "artifacts": "Flag motifs that resemble artifacts or match constant flanks.",
    },
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}
_TYPER_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}


class _LazyGroup(TyperGroup):
    """Imports and builds only the requested command, from the module with its name."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name}")
        specs = [value for value in vars(module).values() if isinstance(value, CommandSpec)]
        is_group = specs[0].name != cmd_name
        summary = COMMANDS[cmd_name]
        group = typer.Typer(name=cmd_name, help=summary, no_args_is_help=True, **_TYPER_SETTINGS)
        for spec in specs:
            docstring = spec.function.__doc__ or ""
            register = group.command(
                spec.name,
                cls=Command,
                help=docstring if is_group else f"{summary}\n\n{docstring}",
                context_settings=_TYPER_SETTINGS["context_settings"],
            )
            register(build_callback(spec, f"{cmd_name} {spec.name}" if is_group else cmd_name))
        return typer.main.get_group(group) if is_group else typer.main.get_command(group)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, commands in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(11), summary) for name, summary in commands.items()]
                )


app = typer.Typer(name="motifscan", cls=_LazyGroup, no_args_is_help=True, **_TYPER_SETTINGS)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from .._core import __version__

        print(f"motifscan {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version and exit."
    ),
) -> None:
    """Scan genomes for transcription-factor motifs, and find out which motif is best.

    Try: motifscan scan jaspar:CTCF example:chr20
    """


def _reopen_closed_streams() -> None:
    """Open closed standard streams on the null device, so that no file reuses their descriptors."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stderr is None:
        sys.stderr = os.fdopen(2, "w", errors="replace")


def main() -> None:
    _reopen_closed_streams()
    # Starting a BLAS thread per core costs more than any command gains from them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports allocate many objects but no garbage, and a collection at exit only costs time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    app()
