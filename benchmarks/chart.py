"""Print compare.py's output as the table of docs/performance.md, and draw that page's chart. It needs matplotlib.

python benchmarks/compare.py --torch TORCH --mindspore REAL --seconds 1.5 | python benchmarks/chart.py
"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

PEERS = {"jax": "plain JAX", "torch": "PyTorch", "torch.compile": "torch.compile", "mindspore": "MindSpore"}
CELL = re.compile(r"([\w.]+) ([\d.e+]+) ms \(first [\d.]+ s, (\d+) MB\)")


def parse(lines):
    """Return for each workload and side its milliseconds and megabytes."""
    rows = {}
    for line in lines:
        if cells := CELL.findall(line):
            rows[line.split()[0]] = {side: (float(ms), int(mb)) for side, ms, mb in cells}
    return rows


def ratio(row, peer, column=0):
    return row["msjax"][column] / row[peer][column] if peer in row else None


def draw(rows, path):
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "msjax", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for (peer, label), marker in zip(PEERS.items(), "os^D", strict=True):
        points = [(ratio(row, peer), -i) for i, row in enumerate(rows.values()) if peer in row]
        axes.plot(*zip(*points, strict=True), marker, label=label, linestyle="none")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10], map(str, ticks))
    axes.set_yticks([-i for i in range(len(rows))], list(rows))
    axes.set_xlabel("msjax's time over the peer's; left of the line, msjax is faster")
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(PEERS), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    rows = parse(sys.stdin)
    print(f"| Workload | {' | '.join(PEERS.values())} | Memory over JAX's |\n|{'---|' * (len(PEERS) + 2)}")
    for name, row in rows.items():
        cells = [*(ratio(row, peer) for peer in PEERS), ratio(row, "jax", 1)]
        print(f"| `{name}` | {' | '.join('' if cell is None else f'{cell:.2f}' for cell in cells)} |")
    draw(rows, Path(__file__).parents[1] / "docs" / "performance.svg")
