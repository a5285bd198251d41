# Every CPU release that takes patches. To build and verify them all:
#   wheelgap build --matrix benchmarks/patched_releases.yaml
format: 1
builds:
  - route: relink
    mxnet: [1.7.0.post2, 1.8.0.post0, 1.9.1, 2.0.0b1]
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    patches: all
