# Repacks the tarball of `scripts/release`, since that needs nothing but glibc. conda-forge's `starpu` is
# Inria's library.
context:
  version: "0.2.0"
  arch: ${{ "aarch64" if aarch64 else "x86_64" }}

package:
  name: starpu-cli
  version: ${{ version }}

source:
  path: ../../../target/dist/starpu-${{ version }}-${{ arch }}-linux.tar.gz

build:
  script: cp -r bin share "$PREFIX"
  dynamic_linking:
    binary_relocation: false

requirements:
  run:
    - __glibc >=2.28

tests:
  - script: starpu machine-display --no-calibrate

about:
  summary: Show, measure and test the GPUs of a node
  license: MIT
  license_file:
    - share/doc/starpu/LICENSE
    - share/doc/starpu/THIRD-PARTY-LICENSES
