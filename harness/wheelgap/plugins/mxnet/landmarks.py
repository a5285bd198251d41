"""What gives MXNet's own code away inside a stripped libmxnet.so."""

from wheelgap.causes.knowledge import Landmarks, namespaces

LANDMARKS = (
    Landmarks(
        ("mxnet",),
        (*namespaces("mxnet", "mshadow", "dmlc", "nnvm"), "MX"),
        (
            rb"src/(?:operator|io|engine|ndarray|imperative|executor|c_api|kvstore|storage)/",
            rb"mshadow/",
            rb"include/(?:mxnet|dmlc|nnvm)/",
        ),
        is_linked_first=True,
    ),
    # Its network libraries, which only mark where their neighbours end.
    Landmarks(
        (),
        ("Curl_", "SSL_", *namespaces("zmq", "google")),
        (rb"(?:crypto|ssl)/\w+", rb"google/protobuf/", rb"zmq[-\w.]*/src/"),
    ),
)
