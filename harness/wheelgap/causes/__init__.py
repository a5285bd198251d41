"""Why one side is slower than the other, with proof.

`explaining` takes each gap through these steps:

1. `profiles` finds where each side's time goes.
2. `differences` lists all that differs between what the sides ran.
3. `ranking` orders those differences by the profiles.
4. `search` picks the next ones to swap, and `hybrids` makes a side with them swapped.
5. `shares` says how much of the gap each swap moved.
6. `inside` goes down from a confirmed release to the files and functions that changed.
7. `conclusion` names the causes, which `blame` picks and `descriptions` words.
"""
