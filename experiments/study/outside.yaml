name: Environments from other packages, with default settings
description: Needs the packages mpe2 and lbforaging.
env:
  - {env: "mpe2:mpe/simple_spread-v4", label: simple_spread, steps: 100000}
  - env: "lbforaging:Foraging-8x8-2p-2f-v3"
    label: lbforaging
    steps: 400000
    time_limit: truncation
seeds: 3
evaluations: 10
subteams: global
arms: [qfix]
