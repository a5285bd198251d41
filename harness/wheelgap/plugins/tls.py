"""OpenSSL and its forks: their signatures and landmarks.

They share most names and messages. Each is told by its own list of the parts that report errors.
"""

from wheelgap.plugin import UNDECIDED, Family, Landmarks, Library, Returned, Signature, Text

_FILES = r"libcrypto|libssl"
_ANY = b"bignum routines"
# From 1.1 on, and before it.
_OF_OPENSSL = ((_ANY, b"ASYNC routines"), (_ANY, b"Big Number part of OpenSSL"))
_OF_BORINGSSL = (_ANY, b"public key routines", b"HKDF functions")
_OF_AWS_LC = tuple(
    (*_OF_BORINGSSL, text) for text in (b"aws-lc/crypto/", b"AWS-LC\0", b"AWS-LC FIPS")
)
_PREFIXES = (
    "AES_", "ASN1_", "BIO_", "BN_", "CRYPTO_", "DH_", "DSA_", "EC_", "ERR_", "EVP_", "OPENSSL_",
    "OSSL_", "PEM_", "RSA_", "SHA1_", "SHA256_", "SHA512_", "SSL_", "X509", "bn_", "ossl_",
)  # fmt: skip
# A few routines in assembly, and hooks for the host, stay visible where all the rest is hidden.
_FEWEST_EXPORTED = 20


def _split(number: int) -> tuple[int, ...]:
    """0xMNN00PP0 from 3.0 on. Before, a letter stood for the patch, and only the text has it."""
    major, minor = number >> 28, number >> 20 & 255
    return (major, minor, number >> 4 & 255 if major >= 3 else number >> 12 & 255)


_OPENSSL = Signature(
    "openssl",
    _FILES,
    marks=_OF_OPENSSL,
    function="SSL_waiting_for_async",  # in libssl, which states no version; the forks lack it
    versions=(
        Text(b"OpenSSL ", rb"OpenSSL (\d+\.\d+\.\d+[\w-]*) +\d\d? [A-Z][a-z]{2} \d{4}"),
        Returned("OpenSSL_version_num", _split),
    ),
    external_traits=lambda release: ({UNDECIDED: None}, ["its forks share this file's name"]),
    prefixes=_PREFIXES,
    fewest_exported=_FEWEST_EXPORTED,
)
_LIBRESSL = Signature(
    "libressl",
    r"libressl",
    marks=((_ANY, b"GOST routines"),),
    borrowed_files=_FILES,
    unless=_OF_OPENSSL,
    versions=(Text(b"LibreSSL ", rb"LibreSSL (\d+\.\d+\.\d+)\0"),),
    prefixes=_PREFIXES,
    fewest_exported=_FEWEST_EXPORTED,
)
# It has no releases to state.
_BORINGSSL = Signature(
    "boringssl",
    r"libboringssl",
    marks=((*_OF_BORINGSSL, b"BoringSSL"), (*_OF_BORINGSSL, b"boringssl")),
    borrowed_files=_FILES,
    unless=_OF_AWS_LC,
    prefixes=_PREFIXES,
    fewest_exported=_FEWEST_EXPORTED,
)
_AWS_LC = Signature(
    "aws-lc",
    r"libcrypto-awslc",
    marks=_OF_AWS_LC,
    borrowed_files=_FILES,
    versions=(Text(b"AWS-LC ", rb"AWS-LC (?:FIPS )?(\d+\.\d+\.\d+)\0"),),
    prefixes=(*_PREFIXES, "aws_lc_"),
    fewest_exported=_FEWEST_EXPORTED,
)
_FAMILY = Family(
    "tls",
    "TLS library",
    200,
    (_OPENSSL, _LIBRESSL, _BORINGSSL, _AWS_LC),
    candidates="OpenSSL or a fork",
)

LIBRARY = Library(
    "tls",
    families=(_FAMILY,),
    # Its functions name their source file when they allocate, or report an error.
    landmarks=(
        Landmarks(
            _FAMILY.members,
            _PREFIXES,
            (
                rb"crypto/[\w/]+\.(?:c|cc|cc\.inc)\0",
                rb"ssl/[\w/]+\.cc?\0",
                rb"providers/[\w/]+\.c\0",
            ),
        ),
    ),
)
