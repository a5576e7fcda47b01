#!/usr/bin/env python3
"""Write the table of differences between MindSpore's releases into docs/compatibility.md.

python conformance/releases.py
"""

import re
from pathlib import Path

from msjax.base.versions import DIFFERENCES, RELEASES

PAGE = Path(__file__).parents[1] / "docs/compatibility.md"


def with_table(page):
    lines = ["| Subject | Changed in | Before | Since |", "|---|---|---|---|"]
    for row in DIFFERENCES.values():
        earliest = "" if row.since == RELEASES[0] else f" (from {row.since}; earlier, as today)"
        lines.append(f"| {row.subject}{' †' * bool(row.refused)} | {row.release} | {row.old}{earliest} | {row.new} |")
    table = "\n".join(lines)
    return re.sub(r"(?s)(versions\.py -->).*?(<!-- end)", lambda found: f"{found[1]}\n\n{table}\n\n{found[2]}", page)


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text("utf-8")), "utf-8")
