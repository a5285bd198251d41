# The builds, the comparisons and the gate's policy. docs/matrix.md describes every key.
format: 1

builds:
  - route: pip
    mxnet: [1.7.0.post2, 1.9.1]
  - route: pip
    default: false
    mxnet: 1.4.1
  - route: relink
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: [turbo-3.1.2, ijg-9e]
  - route: relink
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    patches: all
  - route: relink
    default: false
    mxnet: 1.9.1
    opencv: 3.4.18
    libjpeg: [turbo-3.1.2, ijg-9e]
  - route: source
    default: false
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: [turbo-3.1.2, ijg-9e]
    cuda: [none, 11.7]
    exclude:
      - {libjpeg: ijg-9e, cuda: 11.7}
  # No published wheel has code for an H100 or a later GPU. This has sm_89, sm_90 and PTX.
  - route: source
    default: false
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    cuda: 11.8

  # Where there is a GPU, the default run takes the newest of these releases that fits it.
  - route: pip
    default: gpu
    mxnet: 1.9.1
    cuda: [10.2, 11.7]
  - route: relink
    default: gpu
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    cuda: [10.2, 11.7]
    patches: all
  - route: relink
    default: false
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    cuda: [10.2, 11.7]
  - route: pip
    default: false
    mxnet: 1.4.0
    cuda: [9.2, 10.0]
    mkl: true

# Reports take the baselines in this order.
compare:
  # pip against the rebuilt wheel: what OpenCV adds.
  - baseline: pip-1.9.1
    candidates: ['*-turbo3.1.2', '*-cv3.4.18-ijg9e', 'source-*-ijg9e']
    workloads: resnet50-input
  # What the JPEG library adds.
  - baseline: relink-1.9.1-cv4.10.0-ijg9e
    candidates: relink-1.9.1-cv4.10.0-turbo3.1.2
    workloads: resnet50-input
  # What the patches add.
  - baseline: relink-1.9.1-cv4.10.0-turbo3.1.2
    candidates: relink-1.9.1-cv4.10.0-turbo3.1.2-patched
    workloads: [resnet50-input, normalize]
  # What the published wheel lost.
  - baseline: pip-1.7.0.post2
    candidates: pip-1.9.1
    workloads: resnet50-input
  - default: gpu
    baseline: pip-1.9.1-cu102
    candidates: relink-1.9.1-*-cu102*
    workloads: [resnet50-input, normalize]
  - default: gpu
    baseline: pip-1.9.1-cu117
    candidates: relink-1.9.1-*-cu117*
    workloads: [resnet50-input, normalize]

  # Each rebuilt wheel against the published ones: `wheelgap run --compare NAME`.
  - name: against-1.9.1
    default: false
    baseline: pip-1.9.1
    candidates: ['relink-*-turbo3.1.2-patched', 'relink-*-cv4.10.0-ijg9e', pip-1.7.0.post2]
    workloads: [resnet50-input, normalize]
  - name: against-1.7.0
    default: false
    baseline: pip-1.7.0.post2
    candidates: [relink-1.9.1-cv4.10.0-turbo3.1.2-patched, relink-1.9.1-cv4.10.0-turbo3.1.2]
    workloads: resnet50-input

  # Gaps once reported against MXNet. `nox -s replay` runs them.
  - name: pip-against-tuned
    default: false
    baseline: pip-1.9.1
    candidates: relink-1.9.1-cv4.10.0-turbo3.1.2-patched
    workloads: resnet50-input
  - name: augmentation
    default: false
    baseline: pip-1.7.0.post2
    candidates: pip-1.7.0.post2
    settings:
      args: {min_img_size: 1}
    workloads: resnet50-input
  - name: normalize
    default: false
    baseline: pip-1.4.1
    candidates: [pip-1.9.1, relink-1.9.1-cv4.10.0-turbo3.1.2-patched]
    workloads: normalize
  - name: cuda-10-against-9.2
    default: false
    device: gpu
    baseline: pip-1.4.0-cu92mkl
    candidates: pip-1.4.0-cu100mkl
    workloads: [lstm, gemm]
