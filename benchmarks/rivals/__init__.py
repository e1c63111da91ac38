"""Simple methods that benchmarks/field.py sets beside unburst."""
