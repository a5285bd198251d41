"""libcurl: its signature."""

from wheelgap.plugin import Family, Library, Signature, Text

_CURL = Signature(
    "curl",
    r"libcurl(-gnutls|-nss|-impersonate)?",
    marks=((b") redirects followed", b"Connection #%"),),
    versions=(
        Text(b"CLIENT libcurl ", rb"CLIENT libcurl (\d+\.\d+\.\d+)"),
        Text(b"libcurl/", rb"libcurl/(\d+\.\d+\.\d+)[\0-]"),
    ),
    prefixes=("Curl_", "curl_easy_", "curl_multi_", "curl_global_", "curlx_"),
)

LIBRARY = Library("curl", families=(Family("curl", "curl", 280, (_CURL,)),))
