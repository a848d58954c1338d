"""Prints what a run did and found, and says whether it has passed."""

from benchmarks.chaos.faults.schedule import ReplicaFaultKind, SiteFaultKind, SlackFaultKind
from benchmarks.chaos.run import Findings
from benchmarks.chaos.sizes import MIN_ACTIONS, Size
from benchmarks.chaos.verdict.judge import Wrong
from benchmarks.chaos.verdict.summary import outcomes, tables
from benchmarks.chaos.workload.load import OVERLOAD, Load
from benchmarks.chaos.workload.shop import ShopFaultKind

_KINDS = (*ReplicaFaultKind, *SiteFaultKind, *SlackFaultKind, *ShopFaultKind)


def show(findings: Findings) -> None:
    for title, counts in tables(findings.evidence).items():
        print(f"\n{title}")
        for name, count in counts.items():
            print(f"{count:7}  {name}")

    print(f"\nFaults injected: {findings.injected.total()}")
    for kind in _KINDS:
        places = {place: count for (each, place), count in sorted(findings.injected.items()) if each == kind}
        print(f"{sum(places.values()):7}  {kind}")
        for place, count in places.items() if kind in (ReplicaFaultKind.KILL, ReplicaFaultKind.FREEZE) else ():
            print(f"{count:13}  {place}")
    _show_load(findings.load)

    print(f"\nViolations{' so far' * findings.interrupted}: {len(findings.violations)}")
    for wrong in Wrong:
        subjects = [subject for each, subject in findings.violations if each is wrong]
        examples = f": {', '.join(subjects[:5])}{', ...' * (len(subjects) > 5)}" if subjects else ""
        print(f"{len(subjects):7}  {wrong}{examples}")


def _show_load(load: Load) -> None:
    print(f"\nAt most {load.most_open} requests were open at once, and the slowest took {load.slowest:.0f} s.")
    if overload := load.overload:
        print(
            f"Overload: the replicas had ended {overload.capacity:.1f} actions a second at best, and were offered "
            f"{overload.offered:.1f} for {overload.seconds:.0f} s."
        )
    if limited := load.rate_limited:
        print(f"Slack's rate limits were on for {limited.seconds:.0f} s, and refused {limited.refused} calls.")


def failures(findings: Findings, size: Size) -> list[str]:
    actions, load = sum(len(case.request.actions) for case in findings.evidence.cases.values()), findings.load
    missing = {*_KINDS} - {kind for kind, _ in findings.injected}
    if not findings.has_pooler:
        missing.discard(SiteFaultKind.POOLER_RESTART)
    overloaded = load.overload and load.overload.offered > 0.95 * OVERLOAD * load.overload.capacity
    unmet = [outcome for outcome, count in outcomes(findings.evidence).items() if not count]
    checks = {
        f"{len(findings.violations)} violation(s)": findings.violations,
        f"only {actions} of {size.actions} actions were begun in time": actions < size.actions,
        f"fewer than {size.min_faults} faults injected": findings.injected.total() < size.min_faults,
        f"never injected: {', '.join(sorted(missing))}": missing,
        f"nothing was {' or '.join(unmet)}": unmet and size.actions >= MIN_ACTIONS,  # chance, in a short run
        "the overload was not reached": size.overload and not overloaded,
        "no rate limit was met": size.rate_limited and not (load.rate_limited and load.rate_limited.refused),
        ", ".join(findings.troubles): findings.troubles,
    }
    return [failure for failure, failed in checks.items() if failed]
