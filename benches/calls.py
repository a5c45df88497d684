"""The fixed costs of a call and of a command. About 20 seconds."""

from harness import compare_timings, measure_command, ms, print_header, print_row, time_isolated

from baselines import build_queries


def measure_short_sequences(motifs):
    sequence = ms.read_sequences("example:chr20")[0]
    sequences = [sequence[start : start + 200] for start in range(0, 200_000, 200)]
    scanner = ms.Scanner(motifs)
    baseline_seconds = time_isolated(
        "lightmotif", "scan_each", queries=build_queries(motifs), sequences=sequences
    )
    compare_timings(
        f"motifs: {len(motifs)}, a call each",
        lambda: list(map(scanner.scan, sequences)),
        baseline_seconds,
    )
    compare_timings(
        f"motifs: {len(motifs)}, one call", lambda: scanner.scan(sequences), baseline_seconds
    )


if __name__ == "__main__":
    hocomoco = ms.read_motifs("hocomoco:core")
    print_header("1,000 sequences of 200 bp", "motifscan", "lightmotif", "ratio")
    measure_short_sequences(hocomoco[:1])
    measure_short_sequences(hocomoco[::16])
    print_header("Command", "CPU s", "wall s", "peak MB")
    for line in ("--help", "scan jaspar:CTCF example:chr20"):
        print_row(f"`{line}`", *measure_command(*line.split(), runs=5))
