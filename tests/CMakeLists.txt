# Every test_*.c is a program and every test_*.lua a script. Each runs in an empty folder of its own, and exits with
# 77 if it had to skip something.
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${support})
target_compile_definitions(test_support PUBLIC TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(test_support PUBLIC -O1)
target_link_libraries(test_support PUBLIC autocast_core PkgConfig::CHECK PkgConfig::NETCDF PkgConfig::PNG HDF5::HDF5
                      OpenMP::OpenMP_C)

# The checking device lies beside the library, where plug-ins are looked for. It is never installed.
file(GLOB checking_sources CONFIGURE_DEPENDS support/checking/*.c)
add_library(autocast-check MODULE ${checking_sources})
target_compile_options(autocast-check PRIVATE ${AUTOCAST_WARNINGS} -fvisibility=hidden)
target_link_libraries(autocast-check PRIVATE autocast_core Threads::Threads)
add_dependencies(test_support autocast-check)
if(TARGET autocast-grib)
  add_dependencies(test_support autocast-grib)
endif()

add_executable(on_ranks core/parallel/on_ranks.c)
target_link_libraries(on_ranks PRIVATE autocast_core)
set_target_properties(on_ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# support/ranks.lua reads the launcher from this file.
if(TARGET autocast-mpi AND MPIEXEC_EXECUTABLE)
  file(WRITE ${PROJECT_BINARY_DIR}/mpiexec.txt "${MPIEXEC_EXECUTABLE}\n")
else()
  file(REMOVE ${PROJECT_BINARY_DIR}/mpiexec.txt)
endif()

# What support/cluster.lua preloads.
add_library(cluster_file_system MODULE support/cluster/file_system.c)
if(TARGET autocast-mpi)
  find_package(MPI 3 COMPONENTS C QUIET)
  add_library(cluster_nodes MODULE support/cluster/nodes.c)
  target_link_libraries(cluster_nodes PRIVATE MPI::MPI_C)
endif()

if(TARGET autocast_fortran)
  add_executable(every_call core/embed/every_call.f90)
  target_link_libraries(every_call PRIVATE autocast_fortran)
endif()

# Whole runs, and sweeps over every case or byte, are up to 20 times slower under the sanitizers. They get the label
# "long", which CI leaves out there to keep within its time.
set(long_programs "tensor_file_hdf5|tensor/(ops|device_check)|out_of_memory(_at_start)?|backend/checking")
set(short_scripts "batch_sizes|checkpoint|commands|devices|embedding|loaders|packed|profile|records|score|register")
string(APPEND short_scripts "|stored_checkpoints|tensors|views")

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c test_*.lua)
foreach(file ${tests})
  string(REGEX REPLACE "test_([a-z0-9_]+)\\.[a-z]+$" "\\1" name ${file})
  if(file MATCHES "\\.c$")
    string(REPLACE "/" "_" target test_${name})
    add_executable(${target} ${file})
    target_link_libraries(${target} PRIVATE test_support autocast_tools)
    if(name MATCHES "^core/embed/")
      target_link_libraries(${target} PRIVATE autocast Threads::Threads)
    endif()
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${name} COMMAND ${target})
  else()
    add_test(NAME ${name} COMMAND autocast_program lua ${CMAKE_CURRENT_SOURCE_DIR}/support/run.lua
                                  ${CMAKE_CURRENT_SOURCE_DIR}/${file} $<TARGET_FILE:autocast_program>)
    # Scripts expect "auto" to give the CPU, unless their name says that they are about the GPU.
    if(NOT name MATCHES "cuda|gpu")
      set_tests_properties(${name} PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
    endif()
  endif()
  if(name MATCHES "(${long_programs})$" OR (file MATCHES "\\.lua$" AND NOT name MATCHES "/(${short_scripts})$"))
    set_tests_properties(${name} PROPERTIES LABELS long)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/scratch/${name})
  file(MAKE_DIRECTORY ${folder})
  set_tests_properties(${name} PROPERTIES WORKING_DIRECTORY ${folder} SKIP_RETURN_CODE 77 TIMEOUT 1200)
endforeach()

# The C examples of docs/architecture.md, for core/test_additions.c.
set(page ${PROJECT_SOURCE_DIR}/docs/architecture.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
set(additions "")
while(text MATCHES "```c\n([^`]*)```(.*)")
  string(APPEND additions "${CMAKE_MATCH_1}")
  set(text "${CMAKE_MATCH_2}")
endwhile()
file(CONFIGURE OUTPUT additions.h CONTENT "@additions@" @ONLY)
target_include_directories(test_core_additions SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

check_language(CXX)
if(CMAKE_CXX_COMPILER AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  enable_language(CXX)
  add_subdirectory(support/cuda)
else()
  message(STATUS "The tests of the CUDA plug-in will be skipped: they need Linux and a C++ compiler")
endif()
