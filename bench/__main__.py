"""Times Tilewright and its peers in one run, and checks every result.

All systems use the cores that the process may use: choose them with taskset.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import tilewright as tw
from bench import compile_times, overheads, report, workloads
from bench.machines import Cpu, Gpu, Machine
from bench.measure import measure
from bench.report import Row
from bench.systems import PEERS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--family", action="append", choices=report.FAMILIES, help="default: all")
    parser.add_argument("--rows", default="", metavar="REGEX", help="only rows whose name matches")
    parser.add_argument("--peers", metavar="A,B", help=f"of {', '.join(PEERS)}; or none")
    parser.add_argument("--fresh", type=int, metavar="SEED", help="draw other sizes")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()

    usable = [name for name, peer in PEERS.items() if options.device in peer.devices]
    asked = usable if options.peers is None else options.peers.split(",")
    options.peers = [name for name in asked if name != "none"]
    if not set(options.peers) <= set(usable):
        parser.error(f"the peers on {options.device} are {', '.join(usable)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def run_family(family: str, machine: Machine, options: argparse.Namespace) -> Iterator[Row]:
    chosen = [
        workload
        for workload in workloads.draw(options.device, options.fresh)
        if re.search(options.rows, workload.name)
    ]
    if family == "overheads":
        yield from overheads.rows(machine, options.peers, options.rounds)
    elif family == "compile":
        yield from compile_times.rows(chosen, machine, options.peers)
    else:
        for workload in chosen:
            if workload.family == family:
                yield measure(workload, machine, options.peers, options.rounds)


def main() -> int:
    options = parse_options()
    machine = Cpu() if options.device == "cpu" else Gpu()
    print(machine.description(), flush=True)
    rows: list[Row] = []
    for family in options.family or report.FAMILIES:
        table = report.Table(family, options.device, options.peers)
        for row in run_family(family, machine, options):
            table.add(row)
            rows.append(row)
            if options.json:  # after each row, so that a run that is cut short leaves its figures
                figures = report.as_json(machine.description(), options.device, options.fresh, rows)
                options.json.write_text(json.dumps(figures, indent=1) + "\n")
        table.finish()
    return 1 if any(report.OURS in row.failures for row in rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except tw.Error as error:
        sys.exit(str(error))
