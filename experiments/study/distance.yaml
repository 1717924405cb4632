name: Does distance predict lost return?
env: {name: deadliest_catch, boats: 8, tangle: 0.5}
steps: 60000
seeds: 10
mixer: qtran
max_size: 4
batch_size: 128
evaluations: 10
tune: {learning_rate: [2e-3, 7e-4], seeds: 2, steps: 20000}
arms:
  closest: {subteams: auto}
  metis: {subteams: metis}
  random: {subteams: random}
  worst: {subteams: worst}
