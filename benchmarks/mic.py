"""MICe against minepy, in CPU time: python -m benchmarks.mic PYTHON_WITH_MINEPY

minepy builds only with old tools, so it runs in an interpreter of its own:

    python3.9 -m venv peer
    peer/bin/pip install "numpy<2" "setuptools<66" "cython<3" wheel
    peer/bin/pip install --no-build-isolation minepy
"""

import argparse
import json
import subprocess
from time import process_time

import numpy as np

PEER = """
import json, sys, time
import numpy as np
from minepy import MINE

columns, y = map(np.array, json.load(sys.stdin))
mine, values, start = MINE(alpha=0.6, c=5, est="mic_e"), [], time.process_time()
for x in columns:
    mine.compute_score(x, y)
    values.append(mine.mic())
json.dump([values, time.process_time() - start], sys.stdout)
"""


def run_minepy(python: str, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """minepy's MICe of each column with `y`, and the CPU seconds of that alone."""
    output = subprocess.check_output(
        [python, "-c", PEER], input=json.dumps([X.T.tolist(), y.tolist()]), text=True
    )
    values, seconds = json.loads(output)
    return np.array(values), seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("python", help="an interpreter that has minepy")
    parser.add_argument("--points", type=int, default=8760)
    parser.add_argument("--pairs", type=int, default=40, help="of each kind")
    args = parser.parse_args()

    start = process_time()
    from tuyere_ml import mic

    mic(range(9), range(9))
    warm_up = process_time() - start

    random = np.random.default_rng(0)
    y = random.standard_normal(args.points)
    noise, signal = random.standard_normal((args.points, args.pairs)), y[:, None]
    kinds = {
        "independent": (noise, y),
        "noisy line": (signal + noise, y),
        "sine": (np.sin(3 * signal) + 0.1 * noise, y),
        "coarse readings": ((signal + noise).round(1), y.round(1)),
    }
    print(f"{args.points} points; CPU ms a pair\n{'':16} minepy Tuyere ratio  largest difference")
    totals = np.zeros(2)
    for kind, (X, target) in kinds.items():
        expected, peer_seconds = run_minepy(args.python, X, target)
        start = process_time()
        values = [mic(x, target) for x in X.T]
        tuyere_seconds = process_time() - start
        totals += peer_seconds, tuyere_seconds
        print(
            f"{kind:16} {1000 * peer_seconds / args.pairs:6.1f} "
            f"{1000 * tuyere_seconds / args.pairs:5.1f} "
            f"{peer_seconds / tuyere_seconds:5.1f}x  {np.abs(values - expected).max():.0e}"
        )
    print(
        f"All {len(kinds) * args.pairs} pairs: {totals[0] / totals[1]:.1f}x, or "
        f"{totals[0] / (totals[1] + warm_up):.1f}x with {warm_up:.1f} s to import and compile "
        "(numba compiles only once where NUMBA_CACHE_DIR is set)."
    )


if __name__ == "__main__":
    main()
