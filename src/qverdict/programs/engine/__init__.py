"""Reads, runs and judges OpenQASM. Only the worker process imports this, and so Qiskit."""
