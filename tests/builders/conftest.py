"""A small library with the marks that relinking relies on. It is a fixture, not MXNet."""

import pytest

from tests.toolchain import compile_library
from wheelgap.plugins.mxnet.redirects import OPENCV_ENTRIES

TRACED = """
static struct record record_{name} = {{0, "{signature}"}};
HIDDEN int {name}(void) {{ trace(&record_{name}); return 1; }}
int call_{name}(void) {{ return {name}() + 100; }}
"""
PRELUDE = """
#include <string.h>
#define HIDDEN __attribute__((visibility("hidden"), noipa))
struct record { void *extra; const char *name; };
void *volatile seen;
char message[200];
HIDDEN void trace(struct record *record) { seen = record; }
int jpeg_read_header(void) { return 1; }
int old_jpeg(void) { return jpeg_read_header(); }
"""
TURBOJPEG = """
#define FAILING(name, text) HIDDEN int name(void) { strcpy(message, text); trace(0); return 1; }
FAILING(tjDestroy, "Invalid handle")
FAILING(tjInitDecompress, "tjInitDecompress(): Memory allocation failure")
FAILING(tjDecompressHeader3, "tjDecompressHeader3(): Invalid argument")
FAILING(tjDecompress2, "tjDecompress2(): Invalid argument")
FAILING(tjTransform, "tjTransform(): Invalid argument")
HIDDEN int tjDecompressHeader2(void) { return tjDecompressHeader3() + 0; }
int parser(void) {
  return tjInitDecompress() + tjDecompressHeader2() + tjDecompress2() + tjDestroy() EXTRA;
}
"""


@pytest.fixture
def embedding(tmp_path):
    def make(*flags, without=None, turbojpeg=False, extra_call="", more=""):
        traced = [
            TRACED.format(name=name, signature=signature)
            for name, signature in OPENCV_ENTRIES.items()
            if name != without
        ]
        turbo = TURBOJPEG.replace("EXTRA", extra_call) if turbojpeg else ""
        source = "".join([PRELUDE, *traced, turbo, more])
        return compile_library(tmp_path / "mxnet/libmxnet.so", source, "-O2", *flags)

    return make
