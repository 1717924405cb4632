name: The best global arms at 192 agents, with four times the steps
env: {name: deadliest_catch, boats: 64}
steps: 400000
seeds: 10
target: 95%
eval_episodes: 64
arms:
  vdn: {mixer: vdn, subteams: global}
  global-qmix: {mixer: qmix, subteams: global}
  vdn-exploring: {mixer: vdn, subteams: global, epsilon_share: 0.8}
