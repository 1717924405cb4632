name: Every mixer on the closest partition, with default settings
env:
  - {name: deadliest_catch, boats: 8}
  - {name: firefighting_graph, agents: 8, horizon: 20, observe: levels}
steps: 60000
seeds: 4
evaluations: 1
eval_episodes: 2000
arms: [vdn, iql, qmix, cw-qmix, ow-qmix, qplex, qfix, qtran, qtran-alt, table]
