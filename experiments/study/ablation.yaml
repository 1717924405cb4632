name: The partition, apart from weight sharing and local state
env: {name: deadliest_catch, boats: 16}
steps: 60000
seeds: 10
target: 95%
mixer: qtran
eval_episodes: 64
batch_size: 128
tune: {learning_rate: [2e-3, 7e-4], seeds: 2, steps: 20000}
arms:
  shared-local: {}
  separate-local: {share_weights: false}
  shared-whole: {mixer_state: whole}
  separate-whole: {share_weights: false, mixer_state: whole}
  global: {subteams: global}
  global-nopt-1: {subteams: global, mixer_options: {nopt_weight: 1}}
