name: Transformations on the two-step game, and where the other branch only looks better
env:
  - {name: two_step, label: two-step}
  - {name: two_step, risky: [[6, 6], [6, 6]], noise: 5, label: 6 plus or minus 5}
steps: 30000
seeds: 10
evaluations: 1
eval_episodes: 2000
mixer: vdn
arms:
  vdn: {}
  qmix: {mixer: qmix}
  exp: {transform: exp}
  log: {transform: log}
  asinh: {transform: asinh}
  power: {transform: power}
  two-headed-exp: {transform: exp, two_headed: true}
