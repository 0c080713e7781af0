"""cupnet beside mean cup area at the cup paper's size: ten draws of 30 eyes a class, one eye a patient.

python scripts/small_cohorts.py MASKS      a folder <class>/<patient>/<eye>/
"""

import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import eyefold

source, found = Path(sys.argv[1]), []
for draw in range(10):
    random, used = np.random.default_rng(draw), set()
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        for name in ("normal", "glaucoma"):
            eyes = {eye.parent.name: eye for eye in random.permutation(sorted(source.glob(f"{name}/*/*")))}
            for patient in random.choice(sorted(eyes.keys() - used), 30, replace=False):
                shutil.copytree(eyes[patient], Path(scratch) / "masks" / eyes[patient].relative_to(source))
                used.add(patient)
        run = eyefold.train("model=cupnet", f"seed={draw}", data=Path(scratch) / "masks", out=Path(scratch) / "run")
        others = run.evaluate(source, "overlap=exclude", out=Path(scratch) / "others")
        found.append(
            [
                metrics.query(f"method == '{method}' and level == 'eye' and split == '{split}' and metric == 'auc'")[
                    "value"
                ].item()
                for metrics, split in ((run.metrics, "out_of_fold"), (others, "external"))
                for method in ("model", "cup_area")
            ]
        )
    print(f"Draw {draw + 1}:", *np.round(found[-1], 3), flush=True)
for title, (ours, area) in zip(
    ("Cross-validated", "On all other patients"), np.array(found).T.reshape(2, 2, -1), strict=True
):
    print(f"{title}: cupnet {ours.mean():.3f}, area {area.mean():.3f}; cupnet is ahead in {(ours > area).sum()} draws")
