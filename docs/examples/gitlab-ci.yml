# For a runner with /dev/kvm, a PMU, and pmuprobe installed. Copy pmu-job.sh and expect.toml to ci/.
pmu:
  stage: test
  tags: [kvm]
  script:
    - sh ci/pmu-job.sh ci/expect.toml --platform kvm --smp 4 --qemu build/qemu-system-x86_64
  artifacts:
    when: always
    paths: [pmu.log, pmu.html]
    reports:
      junit: pmu.xml
