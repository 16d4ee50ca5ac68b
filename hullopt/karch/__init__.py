"""The K-ARCH engine: arrays in, arrays out.

See Takahashi, Kudo and Nakamura, "Construction of convex hull classifiers in high dimensions".
"""
