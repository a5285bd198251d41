# One job for each cell of matrix.yaml, and one report of them all.
# Copy this to .github/workflows/, and set WHEELGAP to where your team installs wheelgap from.
name: wheelgap

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Anything that `pip install` takes. Pin it, so that every job runs the same release.
  WHEELGAP: "."
  # Ids or patterns, such as "*", in place of the default cells.
  CELLS: ""

jobs:
  cells:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$WHEELGAP"
      - id: list
        run: |
          read -ra cells <<< "$CELLS"
          matrix=$(wheelgap matrix "${cells[@]}" --github)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  run:
    needs: cells
    name: ${{ matrix.id }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.cells.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$WHEELGAP"
      # Ubuntu forbids perf, without which no gap is traced to its code.
      - run: sudo sysctl kernel.perf_event_paranoid=2
      - name: Build the cell, and time it against its baselines
        env:
          CELL: ${{ matrix.id }}
        run: |
          read -ra cells <<< "$CELLS"
          wheelgap run "${cells[@]}" --candidate "$CELL" --out results
      # A run that fails the gate is stored too, and belongs in the report.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: part-${{ matrix.id }}
          path: results
          overwrite: true

  report:
    needs: run
    if: ${{ !cancelled() && needs.run.result != 'skipped' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$WHEELGAP"
      - uses: actions/download-artifact@v8
        with:
          pattern: part-*
          path: parts
      # This fails if the gate did, or if a job left no run.
      - run: wheelgap merge parts --out merged
      - if: ${{ !cancelled() }}
        run: wheelgap report --out merged --markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: merged
          overwrite: true
