"""The fast collapsed Gibbs kernel for the CPU.

It samples the same conditional as `retinue.inference.reference`, which is the file to read first.
Then, in order:

- `sweep` visits the readers, and hands their edges on in short runs (`edge_range`).
- `sparse` resamples a run when the conditional splits into `Factors`, and `general` otherwise.
- `readers` keeps n_rk for the reader being visited.
- `lists` and `rows` are the two ways to store a writer's n_kw, and `layout` chooses between them.
- `fixed_counts` adds a user's seeds to those counts.
- `bins` draws a label from a vector of weights, and `threefry` makes the random numbers.
- `block_moves` moves all the edges of a reader or writer in one topic, and `block_kernel` runs it.
- `native`, `xla`, `compiling` and `cache` turn all this into machine code, and hold no statistics.
"""
