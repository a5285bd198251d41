"""Faster, bit-identical versions of MXNet's own loops, which a relinked wheel can take.

`recipes/patches` holds their code. `catalog` lists them, `hooks` ties them to libmxnet.so, and
`identity` proves that a patched wheel's output is unchanged.
"""
