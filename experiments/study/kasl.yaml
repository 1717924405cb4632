name: Approximate partitions on problems that we did not design
env:
  - {env: city_40, max_size: 2}  # At 4 it falls apart by itself.
  - {name: firefighting_graph, agents: 16, horizon: 20, observe: levels}
  - {name: sysadmin, agents: 12}
  - hallway
steps: 50000
seeds: 10
batch_size: 128
evaluations: 5
eval_episodes: 256
tune: {learning_rate: [2e-3, 7e-4], seeds: 2, steps: 20000}
arms:
  modular-qfix: {mixer: qfix, subteams: auto}
  global-qfix: {mixer: qfix, subteams: global}
  global-qmix: {mixer: qmix, subteams: global}
  vdn: {mixer: vdn, subteams: global}
