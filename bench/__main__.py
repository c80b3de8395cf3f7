"""Times Tilewright and its peers in one run, and checks every result.

All systems use the cores that the process may use: choose them with taskset.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

import tilewright as tw
from bench import (
    compile_times,
    families,
    memory,
    model_rows,
    operator_rows,
    overheads,
    report,
    scaling,
    torch_rows,
)
from bench.machines import Cpu, Gpu, Machine
from bench.measure import measure
from bench.model_systems import MODEL_PEERS, ONNX_RUNTIME
from bench.rehearsal import rehearse
from bench.report import Row
from bench.systems import PEERS
from bench.workloads import Workload


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--family", action="append", choices=report.FAMILIES, help="default: all")
    parser.add_argument("--rows", default="", metavar="REGEX", help="only rows whose name matches")
    names = ", ".join([*PEERS, *MODEL_PEERS])
    parser.add_argument("--peers", metavar="A,B", help=f"of {names}; or none")
    parser.add_argument("--fresh", type=int, metavar="SEED", help="draw other sizes")
    parser.add_argument("--rounds", type=int, help="default: 5, or 3 on a GPU")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()

    usable = [name for name, peer in PEERS.items() if options.device in peer.devices]
    usable += MODEL_PEERS if options.device == "cpu" else []
    asked = usable if options.peers is None else options.peers.split(",")
    options.peers = [name for name in asked if name != "none"]
    if not set(options.peers) <= set(usable):
        parser.error(f"the peers on {options.device} are {', '.join(usable)}")
    if options.rounds is None:
        options.rounds = 5 if options.device == "cpu" else 3
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def peers_in(family: str, asked: list[str]) -> list[str]:
    able: Container[str] = PEERS
    if family in report.MODEL_FAMILIES:
        able = MODEL_PEERS if family == "models" else [ONNX_RUNTIME]
    elif family == operator_rows.FAMILY:
        able = operator_rows.PEERS
    elif family in report.TORCH_FAMILIES:
        able = torch_rows.PEERS[family]
    elif family == "memory":
        able = [memory.PEER]
    return [name for name in asked if name in able]


def run_family(
    family: str,
    machine: Machine,
    chosen: list[Workload],
    peers: list[str],
    rounds: int,
    checked: Mapping[str, str | None],
) -> Iterator[Row]:
    members = [workload for workload in chosen if workload.family == family]
    if family == "overheads":
        yield from overheads.rows(machine, peers, rounds)
    elif family == "compile":
        yield from compile_times.rows(chosen, machine, peers)
    elif family == "memory":
        yield from (memory.measure(workload, peers) for workload in members)
    else:
        yield from (measure(workload, machine, peers, rounds, checked) for workload in members)


def main() -> int:
    options = parse_options()
    # The figures are those of the default schedules, whatever has been tuned here.
    os.environ["TILEWRIGHT_TUNING_DB"] = os.path.join(os.devnull, "none")
    machine = Cpu() if options.device == "cpu" else Gpu()
    print(machine.description(), flush=True)
    drawn = families.draw(options.device, options.fresh)
    chosen = [workload for workload in drawn if re.search(options.rows, workload.name)]
    cases = families.draw_models(options.fresh) if options.device == "cpu" else []
    cases = [case for case in cases if re.search(options.rows, case.name)]
    asked = options.family or report.FAMILIES
    checked: dict[str, str | None] = {}
    if options.device == "cuda":
        checked = rehearse([row for row in chosen if row.family in asked], options.peers)

    rows: list[Row] = []
    for family in asked:
        peers = peers_in(family, options.peers)
        table = report.Table(family, options.device, peers)
        if family == "scaling":
            table = scaling.GrowthTable()
            measured = scaling.rows(options.rows) if options.device == "cpu" else iter(())
        elif family in report.MODEL_FAMILIES:
            measured = model_rows.rows(family, cases, peers, options.rounds)
        elif family == operator_rows.FAMILY:
            measured = operator_rows.rows(
                options.rows, options.fresh, machine, peers, options.rounds
            )
        elif family in report.TORCH_FAMILIES:
            setups = torch_rows.draw(options.fresh) if options.device == "cpu" else []
            setups = [setup for setup in setups if re.search(options.rows, setup.name)]
            measured = torch_rows.rows(family, setups, peers, options.rounds)
        else:
            measured = run_family(family, machine, chosen, peers, options.rounds, checked)
        for row in measured:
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
