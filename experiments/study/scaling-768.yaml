name: Modular against global at 768 agents
description: A step of 256 boats holds so much that every arm takes 128 of them for an update.
env: {name: deadliest_catch, boats: 256}
steps: 100000
batch_size: 128
seeds: 10
target: 95%
evaluations: 10
eval_episodes: 8
tune: {learning_rate: [2e-3, 7e-4], seeds: 2, steps: 20000}
arms:
  modular-qtran: {mixer: qtran, subteams: auto}
  global-qtran: {mixer: qtran, subteams: global}
  global-qmix: {mixer: qmix, subteams: global}
  vdn: {mixer: vdn, subteams: global}
  global-qmix-exploring: {mixer: qmix, subteams: global, epsilon_share: 0.8}
  vdn-exploring: {mixer: vdn, subteams: global, epsilon_share: 0.8}
