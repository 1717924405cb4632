# The smallest graph that shows each kind of entry. A table's axes follow its `agents`.
agents:
  a: 2
  b: 2
  c: [left, right, wait]
edges:
  - {agents: [a, b], payoff: [[0, 1], [1, 8]]}
  - {agents: [b, c], payoff: [[1, 0, 0.5], [0, 1, 0.5]]}
  - {agents: [c], payoff: [0, 0, 0.25]}
