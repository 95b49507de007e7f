# In a bit string, the rightmost digit is q[0] or c[0]. Every question is sent with a sentence that says so.
format: 1
tasks:
  - id: plus
    ask: On one qubit, prepare (|0⟩+|1⟩)/√2, then measure it into one bit.
    intents:
      - state: {0: 1, 1: 1}
      - distribution: {0: 1/2, 1: 1/2}
    run: {shots: 1024, seed: 1}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[1] q;
      bit[1] c;
      h q[0];
      c = measure q;

  - id: biased-coin
    ask: Using one qubit and one bit, make a coin that gives 1 with probability 1/4, and 0 otherwise.
    intents:
      - distribution: {0: 3/4, 1: 1/4}
    run: {shots: 2000, seed: 2}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[1] q;
      bit[1] c;
      ry(pi / 3) q[0];
      c = measure q;

  - id: bell
    ask: On two qubits, prepare the Bell pair (|00⟩+|11⟩)/√2.
    intents:
      - state: {00: 1, 11: 1}
    run: {shots: 1024, seed: 3}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[2] q;
      bit[2] c;
      h q[0];
      cx q[0], q[1];
      c = measure q;

  - id: singlet
    ask: On two qubits, prepare the singlet (|01⟩−|10⟩)/√2.
    intents:
      - state: {01: 1, 10: -1}
    run: {shots: 1024, seed: 4}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[2] q;
      x q;
      h q[0];
      cx q[0], q[1];

  - id: ghz
    ask: On three qubits, prepare the GHZ state (|000⟩+|111⟩)/√2.
    intents:
      - state: {000: 1, 111: 1}
    run: {shots: 2048, seed: 5, noise: {depolarizing_1q: 0.001, depolarizing_2q: 0.01, readout: 0.02}}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[3] q;
      bit[3] c;
      h q[0];
      cx q[0], q[1];
      cx q[1], q[2];
      c = measure q;

  - id: w
    ask: On three qubits, prepare the W state (|001⟩+|010⟩+|100⟩)/√3.
    intents:
      - state: {001: 1, 010: 1, 100: 1}
    run: {shots: 1024, seed: 6}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[3] q;
      ry(2 * arccos(1 / sqrt(3))) q[0];
      ch q[0], q[1];
      cx q[1], q[2];
      cx q[0], q[1];
      x q[0];

  - id: half-adder
    ask: >-
      On three qubits, write the half adder as a unitary, for any input. With a in q[0], b in q[1] and z in q[2], it
      leaves a in q[0], a XOR b in q[1], and z XOR (a AND b) in q[2].
    intents:
      - equals: |
          OPENQASM 3.0;
          include "stdgates.inc";
          qubit[3] q;
          cx q[0], q[1];
          ctrl @ negctrl @ x q[0], q[1], q[2];
    run: {shots: 256, seed: 7}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[3] q;
      ccx q[0], q[1], q[2];
      cx q[0], q[1];

  - id: phase-kickback
    ask: >-
      Show phase kickback on two qubits. Put q[1] in |1⟩ and q[0] in (|0⟩+|1⟩)/√2, then apply a T gate to q[1],
      controlled by q[0]. Apply nothing after it.
    intents:
      - state: {10: 1, 11: 0.707106781187+0.707106781187i}
    run: {shots: 1024, seed: 8}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[2] q;
      x q[1];
      h q[0];
      ctrl @ t q[0], q[1];

  - id: bernstein-vazirani
    ask: >-
      Run Bernstein–Vazirani for the secret string 110, with q[0] to q[2] as the input and q[3] as the ancilla.
      Leave the ancilla in (|0⟩−|1⟩)/√2. Measure the input, and only it, into three bits.
    intents:
      - state: {0110: 1, 1110: -1}
      - distribution: {110: 1}
    run: {shots: 512, seed: 9, noise: {depolarizing_2q: 0.01}}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[4] q;
      bit[3] c;
      x q[3];
      h q;
      cx q[1], q[3];
      cx q[2], q[3];
      h q[0:2];
      c = measure q[0:2];

  - id: grover
    ask: >-
      Run Grover's search on two qubits for the item 10: a Hadamard on each qubit, an oracle that flips the sign of
      that item only, and one reflection about the uniform superposition. Measure both qubits into two bits.
    intents:
      - equals: |
          OPENQASM 3.0;
          include "stdgates.inc";
          qubit[2] q;
          h q;
          negctrl @ z q[0], q[1];
          h q;
          negctrl(2) @ gphase(pi) q[0], q[1];
          h q;
      - distribution: {10: 1}
    run: {shots: 1024, seed: 10, noise: {depolarizing_1q: 0.001, depolarizing_2q: 0.01}}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[2] q;
      bit[2] c;
      h q;
      x q[0];
      cz q[0], q[1];
      x q[0];
      h q;
      z q;
      cz q[0], q[1];
      h q;
      c = measure q;

  - id: qft
    ask: >-
      On three qubits, write the quantum Fourier transform as a unitary, for any input. It takes |x⟩ to the sum over
      y of exp(2πi·xy/8)|y⟩/√8, with x and y read as binary numbers.
    intents:
      - equals: |
          OPENQASM 3.0;
          include "stdgates.inc";
          qubit[3] q;
          swap q[0], q[2];
          h q[0];
          ctrl @ s q[1], q[0];
          ctrl @ t q[2], q[0];
          h q[1];
          ctrl @ s q[2], q[1];
          h q[2];
    run: {shots: 1024, seed: 11}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[3] q;
      h q[2];
      cp(pi / 2) q[1], q[2];
      cp(pi / 4) q[0], q[2];
      h q[1];
      cp(pi / 2) q[0], q[1];
      h q[0];
      swap q[0], q[2];

  - id: phase-estimation
    ask: >-
      Estimate the phase of the gate p(2π/3) on its eigenstate |1⟩, which q[2] holds. Count with q[0] and q[1], and
      measure those two into two bits, so that the outcome read as a binary number is the estimate in quarters of a
      turn.
    intents:
      - distribution: {00: 1/16, 01: 0.699759526419, 10: 3/16, 11: 0.050240473581}
    run: {shots: 4096, seed: 12}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[3] q;
      bit[2] c;
      x q[2];
      h q[0:1];
      cp(2 * pi / 3) q[0], q[2];
      cp(4 * pi / 3) q[1], q[2];
      swap q[0], q[1];
      h q[0];
      cp(-pi / 2) q[0], q[1];
      h q[1];
      c = measure q[0:1];

  - id: teleportation
    ask: >-
      On three qubits, prepare (|0⟩+i|1⟩)/√2 on q[0] and teleport it to q[2], through a Bell pair on q[1] and q[2].
      Measure q[0] and q[1] into two bits, correct q[2] with `if`, and then reset q[0] and q[1].
    intents:
      - state: {000: 1, 100: i}
      - distribution: {00: 1/4, 01: 1/4, 10: 1/4, 11: 1/4}
    run: {shots: 1024, seed: 13, noise: {readout: 0.02}}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[3] q;
      bit[2] c;
      h q[0];
      s q[0];
      h q[1];
      cx q[1], q[2];
      cx q[0], q[1];
      h q[0];
      c = measure q[0:1];
      if (c[1]) x q[2];
      if (c[0]) z q[2];
      reset q[0:1];

  - id: ramsey
    ask: >-
      Write one point of a Ramsey calibration on one qubit: a π/2 pulse about X, a free evolution that turns the
      qubit by +π/3 about Z, and the same pulse again. Measure it into one bit.
    intents:
      - equals: |
          OPENQASM 3.0;
          include "stdgates.inc";
          qubit[1] q;
          rx(pi / 2) q[0];
          p(pi / 3) q[0];
          rx(pi / 2) q[0];
      - distribution: {0: 1/4, 1: 3/4}
    run: {shots: 2048, seed: 14, noise: {amplitude_damping: 0.005, dephasing: 0.01, readout: 0.02}}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[1] q;
      bit[1] c;
      sx q[0];
      rz(pi / 3) q[0];
      sx q[0];
      c = measure q;

  - id: pulse-train
    ask: >-
      Write the calibration sequence that amplifies an amplitude error on one qubit: a perfect π/2 pulse about X,
      then five π pulses about X that each turn π/30 too far. Measure it into one bit.
    intents:
      - equals: |
          OPENQASM 3.0;
          include "stdgates.inc";
          qubit[1] q;
          rx(-pi / 3) q[0];
      - distribution: {0: 3/4, 1: 1/4}
    run: {shots: 2048, seed: 15, noise: {depolarizing_1q: 0.002, readout: 0.02}}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[1] q;
      bit[1] c;
      sx q[0];
      for int i in [1:5] { rx(pi + pi / 30) q[0]; }
      c = measure q;

  - id: zx90
    ask: >-
      On two qubits, write the cross-resonance gate exp(−iπ/4·ZX) as a unitary, for any input, where Z acts on q[0]
      and X on q[1].
    intents:
      - equals: |
          OPENQASM 3.0;
          include "stdgates.inc";
          qubit[2] q;
          negctrl @ rx(pi / 2) q[0], q[1];
          ctrl @ rx(-pi / 2) q[0], q[1];
    run: {shots: 1024, seed: 16}
    reference: |
      OPENQASM 3.0;
      include "stdgates.inc";
      qubit[2] q;
      h q[1];
      cx q[0], q[1];
      rz(pi / 2) q[1];
      cx q[0], q[1];
      h q[1];
