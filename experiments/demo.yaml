name: Modular against global on a tangled fleet
description: >
  Eight boats of three, whose lines tangle with their neighbours', so the coordination hypergraph
  is connected. The modular arm cuts it into the closest subteams; the global arms keep it whole.
  No arm is tuned here. In the study, longer exploration brings the global arms much closer.
env: {name: deadliest_catch, boats: 8, tangle: 0.5}
steps: 60000
seeds: 4
max_size: 3
arms:
  modular-qtran: {mixer: qtran, subteams: auto}
  global-qtran: {mixer: qtran, subteams: global}
  global-qmix: {mixer: qmix, subteams: global}
