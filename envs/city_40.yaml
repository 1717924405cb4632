# Generalized Firefighting at the size of the MADP toolbox's own test, on a random map.
name: generalized_firefighting
agents: 40
houses: 144
levels: 3
reach: 3
observed: 2
per_house: 2
seed: 0
