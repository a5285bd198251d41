# yaml-language-server: $schema=./matrix.schema.json
#
# What to build, what to compare and what may ship. `wheelgap matrix` lists the cells, and
# `wheelgap run` does the default ones. After an upgrade, renew the schema that editors read with
# `wheelgap matrix --schema > matrix.schema.json`.
format: 1

builds:
  # The published wheels. Each value in a list makes a cell.
  - route: pip
    mxnet: [1.7.0.post2, 1.9.1]

  # The published MXNet on another OpenCV and libjpeg. The first build compiles OpenCV, which
  # takes minutes; add `default: false` to build it only when asked.
  - route: relink
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    # Faster versions of MXNet's own loops, with the same output. `[none, all]` builds both.
    patches: all

compare:
  - baseline: pip-1.9.1
    candidates: [pip-1.7.0.post2, relink-*]
    workloads: resnet50-input

  # A named comparison runs with `wheelgap run --compare normalize`.
  - name: normalize
    default: false
    baseline: pip-1.9.1
    candidates: pip-1.7.0.post2
    workloads: normalize
