# Two lifting crews share an aisle. Each table has two states: a quiet hour, then a busy one.
agents:
  north_1: [wait, lift]
  north_2: [wait, lift]
  north_cart: [park, drive]
  south_1: [wait, lift]
  south_2: [wait, lift]
  south_cart: [park, drive]
edges:
  - name: north crew
    agents: [north_1, north_2, north_cart]
    # A crate moves only if both lift while the cart drives; any other effort is wasted.
    payoff: &crew
      states: 2
      default: -1
      entries:  # state, three actions, payoff
        - [0, 0, 0, 0, 0]
        - [1, 0, 0, 0, 0]
        - [0, 1, 1, 1, 4]
        - [1, 1, 1, 1, 10]
  - name: south crew
    agents: [south_1, south_2, south_cart]
    payoff: *crew
  - name: aisle
    agents: [north_cart, south_cart]
    payoff:
      - [[0, 0], [0, -1]]
      - [[0, 0], [0, -3]]
