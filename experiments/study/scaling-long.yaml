name: The best global arms at 192 agents, with four times the steps
description: Their learning rate is the default, which tuning chose for them in `scaling`.
env: {name: deadliest_catch, boats: 64}
steps: 400000
seeds: 10
target: 95%
eval_episodes: 64
arms:
  vdn: {mixer: vdn, subteams: global}
  global-qmix: {mixer: qmix, subteams: global}
