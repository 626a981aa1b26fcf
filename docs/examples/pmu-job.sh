#!/bin/sh
# A CI job for a hypervisor's developers: boots pmuprobe in the QEMU that was just built.
# Usage: pmu-job.sh EXPECTATIONS [OPTIONS OF `pmuprobe run`]
# It leaves pmu.log, pmu.xml and pmu.html in the current folder.
set -u
expectations=$1
shift
rm -f pmu.log pmu.xml pmu.html

# The expectations decide, and they may allow a failure that `run` reports.
pmuprobe run -o pmu.log "$@"
pmuprobe report pmu.log -o pmu.html
pmuprobe check pmu.log --expect "$expectations" --junit pmu.xml
