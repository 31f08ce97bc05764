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
  - blosc
  - dlpack
  - eccodes
  - json-c
  - libedit
  - liblzf
  - libpng
  - libzip
  - lz4-c
  - udunits2
  - xxhash
  - yaml
  - zlib
  - zstd
  - zlib
  - check
  - openmpi
