"""The `source` route: MXNet compiled against a chosen OpenCV, libjpeg and CUDA."""
