id: simulated-square-16
name: Simulated square lattice
grid_size: 4
num_qubits: 16
direction_convention: checkerboard_cr
qubits:
  0: {row: 0, col: 0}
  1: {row: 0, col: 1}
  2: {row: 0, col: 2}
  3: {row: 0, col: 3}
  4: {row: 1, col: 0}
  5: {row: 1, col: 1}
  6: {row: 1, col: 2}
  7: {row: 1, col: 3}
  8: {row: 2, col: 0}
  9: {row: 2, col: 1}
  10: {row: 2, col: 2}
  11: {row: 2, col: 3}
  12: {row: 3, col: 0}
  13: {row: 3, col: 1}
  14: {row: 3, col: 2}
  15: {row: 3, col: 3}
couplings:
- [0, 1]
- [0, 4]
- [2, 1]
- [2, 3]
- [2, 6]
- [5, 1]
- [5, 4]
- [5, 6]
- [5, 9]
- [7, 3]
- [7, 6]
- [7, 11]
- [8, 4]
- [8, 9]
- [8, 12]
- [10, 6]
- [10, 9]
- [10, 11]
- [10, 14]
- [13, 9]
- [13, 12]
- [13, 14]
- [15, 11]
- [15, 14]
