name: Modular against global as the fleet grows
env: {name: deadliest_catch, sweep: {boats: [4, 16, 64]}}
steps: 100000
seeds: 10
target: 95%
eval_episodes: 64
tune: {learning_rate: [2e-3, 7e-4], epsilon_share: [0.2, 0.8], seeds: 2, steps: 50000}
arms:
  modular-qtran: {mixer: qtran, subteams: auto}
  global-qtran: {mixer: qtran, subteams: global}
  global-qmix: {mixer: qmix, subteams: global}
  vdn: {mixer: vdn, subteams: global}
