name: Every mixer on the matrix games, with default settings
env: {name: matrix_game, shuffle: true, sweep: {game: [M1, M2], copies: [1, 4]}}
seeds: 10
target: 100%
evaluations: 1
eval_episodes: 1
arms: [vdn, iql, qmix, cw-qmix, ow-qmix, qplex, qfix, qtran, qtran-alt, table]
