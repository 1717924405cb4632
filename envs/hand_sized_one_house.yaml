# Two firefighters share the middle of three houses. Each reads only the house that is its own.
# The best policy earns -2.25.
name: generalized_firefighting
layout: [[0, 1], [2, 1]]
observed: 1
