#!/usr/bin/env bash
# Install the committed code outside the checkout, from a wheel and from a git URL, and train with each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$python" -m build --outdir dist "$root" >build.log 2>&1 || { cat build.log; exit 1; }
site='import sysconfig; print(sysconfig.get_path("purelib"))'
for source in dist/*.whl "git+file://$root"; do
    rm -rf env run
    "$python" -m venv env
    env/bin/python -m pip install --quiet --no-deps "$source"
    # Borrow the dependencies rather than download torch again. The checkout itself stays out of sight.
    "$python" -c "$site" >"$(env/bin/python -c "$site")/dependencies.pth"
    env/bin/python -c 'import eyefold, pathlib, sys
assert eyefold.__file__.startswith(sys.prefix), eyefold.__file__
eyefold.write_synthetic_cohort(pathlib.Path("cups"), patients=8, scans=2)'
    env/bin/eyefold train data.path=cups/masks cv.folds=2 model.size=32 trainer.max_epochs=1 out=run >/dev/null
    test -s run/report.html
    echo "Trained from $source"
done
