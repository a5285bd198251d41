"""Goes down from a confirmed release to the files and functions in it that hold the gap.

1. `counts` says what ran on each side.
2. `files` and `functions` list the `parts` that changed, from each file's `outline`.
3. `narrowing` picks the next parts to swap, and `splicing` writes the files of such a hybrid.
4. `compiled` finds the changes in the sources of a compiled module, and rebuilds it to swap them.
5. `descent` fits all that into a session's rounds, and `changes` words the result.
"""
