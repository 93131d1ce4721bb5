"""Threefry-2x32 (Salmon et al. 2011), the generator behind `jax.random`, written out flat.

JAX's own version loops over the rounds on a CPU, and so cannot be vectorised inside a kernel.
"""

import jax.numpy as jnp
from jax import Array

from retinue.inference.kernel.native import f32, i32, u32

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


def threefry(key: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Encrypt pairs of 32-bit counters with a key of two 32-bit words, in twenty rounds."""
    keys = key[0], key[1], key[0] ^ key[1] ^ u32(_PARITY)
    first, second = first + keys[0], second + keys[1]
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            first = first + second
            second = ((second << bits) | (second >> (32 - bits))) ^ first
        first, second = first + keys[group % 3], second + keys[(group + 1) % 3] + u32(group)
    return first, second


def uniforms(key: Array, counters: Array) -> Array:
    """Return one number strictly between 0 and 1 for each counter."""
    bits, _ = threefry(key, counters, jnp.zeros_like(counters))
    return ((bits >> 9).astype(i32).astype(f32) + 0.5) * 2.0**-23
