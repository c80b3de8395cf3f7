"""Takes each barrier, wait and fence out of a right kernel in turn. The simulator has to report a
fault, or else there has to be a reason why the step is redundant:

    it never runs         a trap in its place is not reached
    others stand in       it is missed once other redundant steps are gone too
    a rule of the test    which says for which instructions it holds, and why

What the simulator is known not to check is listed in UNCHECKED.
"""

import re
from dataclasses import dataclass

import tilewright as tw

STEP = re.compile(
    r"""(?<![\w.])(?:
        bar\. | barrier\. | fence\. | membar | setmaxnreg | mbarrier\.(?:init|arrive|t\w+_wait)
        | cp\.async\.(?:bulk\.)?(?:commit|wait) | cp\.async\.mbarrier
        | (?:wgmma|tcgen05)\.(?:fence|commit|wait|dealloc)
    )[^;]*;""",
    re.VERBOSE,
)
WAIT = re.compile(r"mbarrier\.t\w+_wait\S*\s+([^,]+),")

UNCHECKED = {
    r"tcgen05\.fence": "Triton's kernels have none, so none can be demanded",
    r"fence\.proxy\.tensormap": "tensor maps are never cached",
    r"setmaxnreg\.inc": "only ptxas knows how many registers the code after it uses",
}


@dataclass(frozen=True)
class Step:
    start: int
    text: str

    def replaced(self, ptx, new=None):
        """The text keeps its length. A guard stays, and a wait succeeds at once."""
        wait = WAIT.match(self.text)
        new = new or (f"mov.pred {wait[1]}, 1;" if wait else "mov.b32 _,0;")
        new = new if len(new) <= len(self.text) else ""  # as in "bar.sync 0;", which has no guard
        return ptx[: self.start] + new.ljust(len(self.text)) + ptx[self.start + len(self.text) :]


def survey(ptx, run, kernel=None):
    """Maps each step to "detected", "never runs", "others stand in" or None.

    `run` takes PTX and checks the results, so a removal that changes them unnoticed fails the test.
    """

    def faults(text):
        try:
            run(text)
        except tw.SimulationError:
            return True
        return False

    def without(steps):
        text = ptx
        for step in steps:
            text = step.replaced(text)
        return text

    start = ptx.index(f".entry {kernel}(") if kernel else 0
    end = (ptx + ".entry").index(".entry", start + 1) if kernel else len(ptx)
    steps = [Step(found.start(), found[0]) for found in STEP.finditer(ptx, start, end)]
    run(ptx)
    verdicts = {step: "detected" for step in steps if faults(without([step]))}
    for step in steps:
        if step not in verdicts and not faults(step.replaced(ptx, "trap;")):
            verdicts[step] = "never runs"

    # All that can go at once do. A step is useful if it stays, or can replace one that does.
    redundant = [step for step in steps if step not in verdicts]
    gone = []
    for step in redundant:
        if not faults(without([*gone, step])):
            gone.append(step)
    staying = [step for step in redundant if step not in gone]
    for step in redundant:
        others = [other for other in gone if other != step]
        useful = step in staying or any(not faults(without([*others, s])) for s in staying)
        verdicts[step] = "others stand in" if useful else None
    return verdicts


def check(ptx, run, rules, kernel=None):
    """`rules` maps patterns of instructions to the reasons why those may do nothing here."""
    verdicts = survey(ptx, run, kernel)
    unexplained = [
        f"line {ptx.count(chr(10), 0, step.start) + 1}: {step.text}"
        for step, verdict in verdicts.items()
        if verdict is None and not any(re.match(rule, step.text) for rule in rules | UNCHECKED)
    ]
    assert not unexplained, "\n".join(unexplained)
    assert "detected" in verdicts.values()
    return verdicts
