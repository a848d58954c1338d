"""`make chaos`. Exits with 0 if nothing went wrong, 1 if something did or too little was tried, 2 if it can't run."""

import argparse
import asyncio
import logging
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.chaos.deployment.breaks import BREAKS
from benchmarks.chaos.run import NAMES, NoStart, run
from benchmarks.chaos.sizes import DEFAULT_ACTIONS, MIN_ACTIONS, SHORT, sized
from benchmarks.chaos.verdict import report
from benchmarks.chaos.verdict.summary import write_cases
from storage.jobs.inbox import LEASE_SECONDS
from tests.rig.programs.postgres import find_postgres

_INTERRUPTED = 130


def main() -> int:
    options = _options()
    size = SHORT if options.short else sized(options.size)
    if (programs := find_postgres()) is None:  # type: ignore[no-untyped-call]
        print("This needs PostgreSQL's server programs, and no initdb was found.", file=sys.stderr)
        return 2

    folder, began = Path(tempfile.mkdtemp(prefix="signoff-chaos-")), time.monotonic()
    lease = f"shortened from {LEASE_SECONDS:g} s to {size.lease:g} s" if size.lease else f"{LEASE_SECONDS:g} s"
    print(f"Seed {options.seed}, {size.actions} actions, {len(NAMES)} replicas, lease {lease}.")
    print(f"Slack, the model and the shop are stand-ins. The logs are in {folder}.")
    if options.broken:
        print(f"{BREAKS[options.broken].effect} So this run should fail, with {BREAKS[options.broken].shows}.")
    sys.stdout.flush()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which ends all that was started
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    _log_faults(folder / "faults.log")
    try:
        findings = asyncio.run(run(options.seed, size, options.broken, programs, folder))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except NoStart:
        print("The replicas did not start.", file=sys.stderr)
        return 2

    report.show(findings)
    write_cases(findings.evidence, findings.violations, folder / "violations.log")
    seconds = time.monotonic() - began
    if findings.interrupted:
        print(f"\nINTERRUPTED after {seconds:.0f} s, with {len(findings.load.open)} requests open.")
        return _INTERRUPTED
    if failures := report.failures(findings, size):
        print(f"\nFAILED after {seconds:.0f} s: {'; '.join(failures)}. The logs are in {folder}.")
        return 1
    print(f"\nPASSED in {seconds:.0f} s.")
    if not options.keep_logs:
        shutil.rmtree(folder)
    return 0


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--break", dest="broken", choices=BREAKS, help="remove this safeguard from the replicas")
    parser.add_argument("--keep-logs", action="store_true", help="also if the run passes")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument("--size", type=int, default=DEFAULT_ACTIONS, help="actions; the faults are in proportion")
    sizes.add_argument("--short", action="store_true", help="few actions, a shorter lease, and no slow faults")
    options = parser.parse_args()
    if options.size < MIN_ACTIONS:
        parser.error(f"--size must be at least {MIN_ACTIONS}, to have room for every fault. --short does less.")
    return options


def _log_faults(path: Path) -> None:
    handler, own = logging.FileHandler(path), logging.getLogger("benchmarks.chaos")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    own.addHandler(handler)
    own.setLevel(logging.INFO)
    own.propagate = False
    logging.getLogger("aiohttp.server").addFilter(_is_not_a_dead_client)


def _is_not_a_dead_client(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectionError))


if __name__ == "__main__":
    sys.exit(main())
