name: Global mixers at 192 agents with four times the steps
env: {name: deadliest_catch, boats: 64}
steps: 400000
seeds: 10
target: 95%
eval_episodes: 64
tune: {learning_rate: [2e-3, 7e-4], seeds: 2, steps: 30000}
arms:
  global-qtran: {mixer: qtran, subteams: global}
  global-qmix: {mixer: qmix, subteams: global}
  vdn: {mixer: vdn, subteams: global}
