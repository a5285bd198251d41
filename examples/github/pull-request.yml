# Checks a pull request against its base: speed, memory, output, and the other release rules.
# Copy this to .github/workflows/, and set WHEELGAP and WORKLOAD.
name: wheelgap check

on:
  pull_request:
  # Only a cache that the default branch saved serves every pull request.
  push:
    branches: [main]

permissions:
  contents: read

env:
  # Where wheelgap itself comes from: anything that `pip install` takes, such as git+URL@TAG.
  WHEELGAP: ""
  # Your benchmarks' folder, a script, or "$ python work.py" for a command.
  WORKLOAD: benchmarks
  # To check the wheels that cibuildwheel makes, name builds, such as cp312-manylinux_x86_64.
  CIBW_BUILD: ""
  # A pull request is checked out as merged into its base, which is that merge's first parent.
  BASE: HEAD^

jobs:
  # This job runs the pull request's code, so it has no secret and no right to write.
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false, submodules: recursive}
      - uses: actions/setup-python@v7
        with: {python-version: "3.12"}
      - run: pip install "${WHEELGAP:?Set it in this workflow to where wheelgap comes from}"
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cache/wheelgap
          key: wheelgap-${{ github.sha }}
          restore-keys: wheelgap-
      - name: Build both sides with cibuildwheel
        if: env.CIBW_BUILD
        run: |
          git worktree add "$RUNNER_TEMP/base" "$BASE"
          pipx run cibuildwheel --output-dir wheelhouse
          cd "$RUNNER_TEMP/base"
          git submodule update --init --recursive
          pipx run cibuildwheel --output-dir wheelhouse
      - name: Check
        run: |
          sides=(. --baseline "git:$BASE")
          if [ -n "$CIBW_BUILD" ]; then sides=(wheelhouse --baseline "$RUNNER_TEMP/base/wheelhouse"); fi
          wheelgap check "${sides[@]}" --workload "$WORKLOAD" --out "$RUNNER_TEMP/result"
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          wheelgap report "$RUNNER_TEMP/result" --markdown >> "$GITHUB_STEP_SUMMARY"
          wheelgap report "$RUNNER_TEMP/result" --comment > "$RUNNER_TEMP/result/comment.md"
          wheelgap cache prune --max-size 3GB
      # Also after a failed check, which is when the next push needs it.
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with: {path: ~/.cache/wheelgap, key: "wheelgap-${{ github.sha }}"}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with: {name: wheelgap, path: "${{ runner.temp }}/result", overwrite: true}

  # This one may write, so it runs none of that code. A fork gets no such right, and no comment.
  comment:
    needs: check
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-24.04
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with: {name: wheelgap}
      - run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file comment.md
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
