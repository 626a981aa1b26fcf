# For a runner with /dev/kvm, a PMU, and pmuprobe installed. Copy pmu-job.sh and expect.toml to ci/.
name: pmu
on: push
jobs:
  pmu:
    runs-on: [self-hosted, kvm]
    steps:
      - uses: actions/checkout@v4
      - run: ./configure --target-list=x86_64-softmmu && make -j"$(nproc)"
      - run: sh ci/pmu-job.sh ci/expect.toml --platform kvm --smp 4 --qemu build/qemu-system-x86_64
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: pmu
          path: pmu.*
