"""Held-out pAUPRC and time of `train sitega`, on odd and even sequences. About 1 minute."""

import time

from harness import REFERENCE, ms, print_header, print_row

import numpy as np

SETS = {"ATOH1": "remaining-methods", "STAT6": "pairs", "AR": "pairs"}

if __name__ == "__main__":
    print_header("Factor", "pAUPRC", "of its PWM", "widths", "CPU s for each fold")
    for factor, directory in SETS.items():
        paths = (f"{factor.lower()}_{kind}.fa.gz" for kind in ("peaks", "background"))
        peaks, background = (
            list(ms.read_sequences(REFERENCE / directory / "data" / p)) for p in paths
        )
        areas, widths, seconds = [], [], []
        for train, test in [(0, 1), (1, 0)]:
            started = time.process_time()
            model = ms.train.sitega(peaks[train::2], background[train::2], threads=1)
            seconds.append(time.process_time() - started)
            pwm = ms.discover(peaks[train::2], background[train::2], count=1)[0].replace(id="pwm")
            options = {"max_err": 0.01, "calibration": background, "bootstrap": 0}
            table = ms.evaluate([model, pwm], peaks[test::2], background[test::2], **options)
            areas.append([table.filter(motif=id)["pauprc"][0] for id in ("sitega", "pwm")])
            widths.append(model.width)
        print_row(factor, *np.mean(areas, axis=0), widths, max(seconds))
