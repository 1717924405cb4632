# Four boats whose lines tangle with their neighbours', so the hypergraph is connected.
# Its graph is graphs/tangled_fleet.yaml.
name: deadliest_catch
boats: 4
tangle: 1
