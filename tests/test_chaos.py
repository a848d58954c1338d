"""The short chaos run."""

import subprocess
import sys

import pytest

from benchmarks.chaos.faults.schedule import (
    ReplicaFault,
    ReplicaFaultKind,
    RequestStage,
    SiteFault,
    SiteFaultKind,
    make_faults,
)
from benchmarks.chaos.sizes import sized
from tests.rig.bot import ROOT
from tests.rig.programs.installed import missing
from tests.rig.programs.postgres import find_postgres


def test_the_seed_fixes_a_plan_with_kills_at_every_stage():
    schedule = make_faults(1, sized(1000), 600)
    assert schedule == make_faults(1, sized(1000), 600) != make_faults(2, sized(1000), 600)
    replica_faults = [fault for faults in schedule.values() for fault in faults if isinstance(fault, ReplicaFault)]
    assert {fault.stage for fault in replica_faults if fault.kind is ReplicaFaultKind.KILL} == set(RequestStage)


def test_ten_thousand_actions_meet_a_thousand_faults_and_each_outage_outlasts_the_lease_once():
    size = sized(10_000)
    faults = [fault for faults in make_faults(1, size, 5000).values() for fault in faults]
    assert len(faults) > size.min_faults >= 1000
    long = {fault.kind for fault in faults if isinstance(fault, SiteFault) and fault.leases > 1}
    assert long == set(SiteFaultKind) - {SiteFaultKind.ROLLING_RESTART}


@pytest.mark.timeout(400)
def test_the_short_run_passes():
    if find_postgres() is None:
        missing("PostgreSQL is not installed (no initdb was found).")
    command = [sys.executable, "-m", "benchmarks.chaos", "--short"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        try:
            output, _ = run.communicate()
        finally:
            run.terminate()  # unlike a kill, this lets it end its replicas and its server
    assert run.returncode == 0, output
    assert "lease shortened" in output
