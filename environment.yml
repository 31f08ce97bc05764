# All that builds and tests autocast on Linux, without root. See docs/install.md.
name: autocast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - fortran-compiler
  - cmake >=3.21
  - make
  - pkg-config
  - lua 5.4.*
  - onednn >=3 omp_*
  - fftw * nompi_*
  - hdf5 * nompi_*
  - libnetcdf * nompi_*
  - dlpack
  - eccodes
  - json-c
  - libedit
  - liblzf
  - libpng
  - libzip
  - xxhash
  - yaml
  - zlib
  - check
  - openmpi
