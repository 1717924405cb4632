# Who must coordinate in movers.py. A pair's table has a leading axis of states: a box, then a piano.
agents:
  front_0: &actions [rest, carry, lift]
  back_0: *actions
  front_1: *actions
  back_1: *actions
  front_2: *actions
  back_2: *actions
edges:
  - agents: [front_0, back_0]
    payoff: &pair
      - [[0, 1, 0], [1, 2, 1], [0, 1, 0]]
      - [[0, 0, -2], [0, 0, -2], [-2, -2, 5]]
  - {agents: [front_1, back_1], payoff: *pair}
  - {agents: [front_2, back_2], payoff: *pair}
  - agents: [back_0, front_1]
    payoff: &stairs [[0, 0, 0], [0, -0.2, 0], [0, 0, 0]]
  - {agents: [back_1, front_2], payoff: *stairs}
