cmake_minimum_required(VERSION 3.21)
file(STRINGS core/base/version.h version REGEX "define AC_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(autocast VERSION ${version} LANGUAGES C)

option(AUTOCAST_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(AUTOCAST_WERROR "Treat warnings in the source as errors" OFF)
option(AUTOCAST_ROCK "Install only the Lua module, laid out for LuaRocks" OFF)
set(AUTOCAST_CUDA AUTO CACHE STRING "Build the CUDA plug-in: ON, OFF, or AUTO for when nvcc is found")
set(AUTOCAST_MPI AUTO CACHE STRING "Build the MPI plug-in: ON, OFF, or AUTO for when MPI is found")
set(AUTOCAST_GRIB AUTO CACHE STRING "Build the GRIB plug-in: ON, OFF, or AUTO for when ecCodes is found")
set(AUTOCAST_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # The build type is the enclosing project's to choose. Where it chose none, the kernels must still be fast.
  add_compile_options(-O3)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE)
if(AUTOCAST_SANITIZE)
  add_compile_options(-fsanitize=${AUTOCAST_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${AUTOCAST_SANITIZE})
endif()

set(AUTOCAST_WARNINGS -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(AUTOCAST_WERROR)
  list(APPEND AUTOCAST_WARNINGS -Werror)
endif()

# A conda environment's compiler goes with that environment's libraries, even where the system has its own.
get_filename_component(compiler_prefix "${CMAKE_C_COMPILER}/../.." ABSOLUTE)
if(IS_DIRECTORY "${compiler_prefix}/conda-meta")
  list(APPEND CMAKE_PREFIX_PATH "${compiler_prefix}")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(HDF5 1.10.3 REQUIRED COMPONENTS C)
pkg_check_modules(NETCDF REQUIRED IMPORTED_TARGET netcdf>=4.8)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)
pkg_check_modules(JSON REQUIRED IMPORTED_TARGET json-c>=0.15)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(COMPRESSORS REQUIRED IMPORTED_TARGET blosc>=1.16 libzstd liblz4 zlib)
pkg_check_modules(PNG REQUIRED IMPORTED_TARGET libpng>=1.6.22)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
# Not every build of UDUNITS has a .pc file.
find_path(UDUNITS_INCLUDE_DIR udunits2.h PATH_SUFFIXES udunits2 REQUIRED)
find_library(UDUNITS_LIBRARY udunits2 REQUIRED)
set_source_files_properties(core/grid/udunits.c PROPERTIES INCLUDE_DIRECTORIES ${UDUNITS_INCLUDE_DIR})
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_search_module(LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54 lua)
if(NOT LUA_VERSION MATCHES "^5\\.4(\\.|$)")
  unset(LUA_FOUND CACHE) # so that the next attempt searches again
  message(FATAL_ERROR "autocast needs Lua 5.4, but pkg-config found ${LUA_VERSION}; install 5.4 (liblua5.4-dev, or "
                      "conda-forge's lua=5.4), and put the folder of its .pc file first in PKG_CONFIG_PATH")
endif()
# oneDNN's own CMake package asks for OpenCL headers on Debian, which the CPU interface does not need.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(LZF_INCLUDE_DIR lzf.h PATH_SUFFIXES liblzf REQUIRED)
find_library(LZF_LIBRARY lzf REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
include_directories(SYSTEM ${DLPACK_INCLUDE_DIR} ${DNNL_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.c encoders/*.c processors/*.c)
list(FILTER sources EXCLUDE REGEX "/core/(backend/cpu/vector|backend/cuda|check|embed|lua|parallel/mpi|plot)/")
list(FILTER sources EXCLUDE REGEX "/core/store/grib/eccodes/")
add_library(autocast_core SHARED ${sources})
set_source_files_properties(core/base/hdf5_lzf.c PROPERTIES INCLUDE_DIRECTORIES ${LZF_INCLUDE_DIR})
# A record's fields are read both as named members and as an array of pointers.
target_compile_options(autocast_core PRIVATE ${AUTOCAST_WARNINGS} -fno-semantic-interposition -fno-strict-aliasing)
target_link_libraries(autocast_core PUBLIC m PRIVATE Threads::Threads OpenMP::OpenMP_C HDF5::HDF5 PkgConfig::NETCDF
                      PkgConfig::FFTW PkgConfig::JSON PkgConfig::ZIP PkgConfig::YAML PkgConfig::COMPRESSORS
                      ${LZF_LIBRARY} ${DNNL_LIBRARY} ${UDUNITS_LIBRARY} ${CMAKE_DL_LIBS})
# HDF5 and the host's threads keep pointers to its code, so dlclose must not unload it.
target_link_options(autocast_core PRIVATE LINKER:-z,nodelete)

# The vector kernels are built once per instruction set and chosen at start-up: a cluster's nodes differ. The maths
# options let compilers vectorize selects and square roots; unlike -ffast-math, they keep NaN.
file(GLOB vector_sources CONFIGURE_DEPENDS core/backend/cpu/vector/*.c)
function(add_instruction_set name lanes)
  add_library(kernels_${name} OBJECT ${vector_sources})
  target_compile_definitions(kernels_${name} PRIVATE AC_ISA=${name} AC_LANES=${lanes})
  target_compile_options(kernels_${name} PRIVATE ${AUTOCAST_WARNINGS} ${ARGN} -fno-math-errno -fno-trapping-math
                                                 -ffp-contract=fast -fvisibility=hidden)
  if(AUTOCAST_SANITIZE MATCHES address)
    # Otherwise a block's sums stay in checked memory, not in registers, and a training step is ten times slower still.
    target_compile_options(kernels_${name} PRIVATE -O2 -fno-sanitize-address-use-after-scope)
  endif()
  target_link_libraries(kernels_${name} PRIVATE OpenMP::OpenMP_C)
  target_sources(autocast_core PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()
add_instruction_set(baseline 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 8 -mavx2 -mfma -mtune=haswell)
  add_instruction_set(avx512 16 -mavx512f -mfma -mprefer-vector-width=512)
endif()

# Only the Fortran example and its tests need this.
include(CheckLanguage)
if(PROJECT_IS_TOP_LEVEL)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  endif()
endif()
add_subdirectory(core/embed)

if(AUTOCAST_CUDA AND NOT AUTOCAST_SANITIZE)
  add_subdirectory(core/backend/cuda)
endif()

if(AUTOCAST_MPI)
  add_subdirectory(core/parallel/mpi)
endif()

if(AUTOCAST_GRIB)
  add_subdirectory(core/store/grib/eccodes)
endif()

# The op table and the pictures serve the Lua module and the tests. A simulation that links the library needs neither.
file(GLOB tool_sources CONFIGURE_DEPENDS core/check/*.c core/plot/*.c)
add_library(autocast_tools OBJECT ${tool_sources})
target_compile_options(autocast_tools PRIVATE ${AUTOCAST_WARNINGS} -fvisibility=hidden -fno-strict-aliasing)
target_link_libraries(autocast_tools PUBLIC autocast_core PkgConfig::PNG)

# The Lua module and package are laid out as they would be installed. The module takes Lua from its host program.
file(GLOB binding_sources CONFIGURE_DEPENDS core/lua/*.c)
add_library(autocast_lua MODULE ${binding_sources})
target_compile_options(autocast_lua PRIVATE ${AUTOCAST_WARNINGS} -fvisibility=hidden -fno-strict-aliasing)
target_include_directories(autocast_lua SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(autocast_lua PRIVATE autocast_core autocast_tools)
# Closing a Lua state must not unload the code that OpenMP's threads are waiting in.
target_link_options(autocast_lua PRIVATE LINKER:-z,nodelete)
set_target_properties(autocast_lua PROPERTIES PREFIX "" OUTPUT_NAME core
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lua/5.4/autocast)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lua/5.4)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts/autocast ${PROJECT_BINARY_DIR}/share/lua/5.4/autocast SYMBOLIC)

# The program loads the module only when a command needs it.
file(GLOB host_sources CONFIGURE_DEPENDS apps/autocast/*.c)
add_executable(autocast_program ${host_sources})
target_compile_options(autocast_program PRIVATE ${AUTOCAST_WARNINGS})
target_link_libraries(autocast_program PRIVATE PkgConfig::LUA PkgConfig::EDIT)
set_target_properties(autocast_program PROPERTIES OUTPUT_NAME autocast ENABLE_EXPORTS ON)
add_dependencies(autocast_program autocast_lua)
if(TARGET autocast-mpi)
  add_dependencies(autocast_program autocast-mpi)
endif()

if(TARGET autocast-grib)
  add_dependencies(autocast_program autocast-grib)
endif()

include(scripts/tools/install/install.cmake)

if(AUTOCAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
