# Any project's wheel, built by its own PEP 517 backend and left under share/wheelgap/.
# The harness supplies source_url, source_sha256, the compilers and request.json. It appends Python
# and the libraries to the requirements: as variables they could pin a package of the same name.
package:
  name: wheelgap-wheel
  version: "0"

source:
  url: "{{ source_url }}"
  sha256: "{{ source_sha256 }}"
  # Apart from conda-build's own scripts, which hold its variables and which a backend could pack.
  folder: source

build:
  script: '"$SYS_PYTHON" -BEsu "$RECIPE_DIR/build_wheel.py"'
  binary_relocation: false
  detect_binary_files_with_prefix: false
  ignore_prefix_files: true
  script_env:
    - CCACHE_DIR
    - WHEELGAP_GIT
    - WHEELGAP_INSTALLER
    - WHEELGAP_PROFILE

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - ccache
    # CMake 4 refuses older projects. A backend that needs it asks for it as a build requirement.
    - cmake >=3.23,<4
    - make
    - ninja
    - patchelf
    - pkg-config

about:
  summary: A wheel that wheelgap then repairs, labels and verifies
