# Two firefighters share the middle of three houses. Each reads both houses that it can reach.
# The best policy earns -2.2116.
name: generalized_firefighting
layout: [[0, 1], [1, 2]]
observed: 2
