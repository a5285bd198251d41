"""The variables with which MXNet stops using a library."""

from wheelgap.causes.knowledge import Switch

SWITCHES = (
    Switch(
        ("onednn",),
        "oneDNN",
        {"MXNET_MKLDNN_ENABLED": "0", "MXNET_ONEDNN_ENABLED": "0"},
        lambda _: "Build MXNet with oneDNN: -DUSE_MKLDNN=ON, or from 2.0 on -DUSE_ONEDNN=ON",
    ),
)
