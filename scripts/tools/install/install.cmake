# What `cmake --install` puts where; docs/install.md lists it. The tree has the build folder's shape, and its parts find
# each other by relative paths. So it can be moved, and its folders are fixed: CMAKE_INSTALL_LIBDIR has no say.
include(CMakePackageConfigHelpers)
set(here ${CMAKE_CURRENT_LIST_DIR})
set(generated ${PROJECT_BINARY_DIR}/install)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME autocast)

set(plugins "")
foreach(kind cuda grib mpi)
  if(TARGET autocast-${kind})
    list(APPEND plugins autocast-${kind})
  endif()
endforeach()

# Libraries from modules or conda are found where the build found them, after our own. CMake sees to that, unless they
# lie within the source or build folder.
set(search_path ${CMAKE_INSTALL_RPATH})
foreach(library IN LISTS HDF5_C_LIBRARIES DNNL_LIBRARY LZF_LIBRARY NETCDF_LINK_LIBRARIES FFTW_LINK_LIBRARIES
                         JSON_LINK_LIBRARIES ZIP_LINK_LIBRARIES PNG_LINK_LIBRARIES YAML_LINK_LIBRARIES
                         COMPRESSORS_LINK_LIBRARIES EDIT_LINK_LIBRARIES LUA_LINK_LIBRARIES UDUNITS_LIBRARY
                         MPI_C_LIBRARIES ECCODES_LIBRARY)
  cmake_path(IS_PREFIX CMAKE_SOURCE_DIR "${library}" in_source)
  cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${library}" in_build)
  if(in_source OR in_build)
    cmake_path(GET library PARENT_PATH folder)
    list(APPEND search_path ${folder})
  endif()
endforeach()

# The build has these paths too. CMake would otherwise pad its own with empty entries, which mean the working directory.
function(find_libraries_in folder)
  set(path ${folder} ${search_path})
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH "${path}" INSTALL_RPATH_USE_LINK_PATH ON
                                           BUILD_WITH_INSTALL_RPATH ON)
endfunction()
find_libraries_in("" autocast_core autocast_program)
if(TARGET autocast-mpi)
  find_libraries_in($ORIGIN autocast-mpi)
endif()
if(TARGET autocast-grib)
  find_libraries_in($ORIGIN autocast-grib)
endif()
if(TARGET autocast-cuda)
  # CMake leaves out the toolkit's folder, since nvcc knows it; but the loader may not.
  cmake_path(GET CUDA_cublas_LIBRARY PARENT_PATH toolkit)
  cmake_path(GET CUDNN_LIBRARY PARENT_PATH cudnn)
  find_libraries_in("$ORIGIN;${toolkit};${cudnn}" autocast-cuda)
endif()

# LuaRocks moves a prefix's lua/ and lib/ into its own tree, so there the library and plug-ins lie beside the module.
if(AUTOCAST_ROCK)
  find_libraries_in($ORIGIN autocast_lua)
  install(TARGETS autocast_lua autocast_core ${plugins} DESTINATION lib/autocast)
  install(DIRECTORY scripts/autocast DESTINATION lua FILES_MATCHING PATTERN *.lua)
  return()
endif()

find_libraries_in($ORIGIN autocast)
find_libraries_in($ORIGIN/../../.. autocast_lua)
install(TARGETS autocast_program DESTINATION bin)
install(TARGETS autocast autocast_core EXPORT autocast DESTINATION lib)
install(TARGETS autocast_lua DESTINATION lib/lua/5.4/autocast)
install(DIRECTORY scripts/autocast DESTINATION share/lua/5.4 FILES_MATCHING PATTERN *.lua)
foreach(plugin ${plugins})
  string(REPLACE "-" "_" component ${plugin})
  install(TARGETS ${plugin} DESTINATION lib COMPONENT ${component})
endforeach()

# Other projects get the same three targets from the installed package as from add_subdirectory.
target_include_directories(autocast INTERFACE $<INSTALL_INTERFACE:include>)
if(NOT PROJECT_IS_TOP_LEVEL AND TARGET autocast-cuda)
  add_dependencies(autocast autocast-cuda)
endif()

add_library(autocast_fortran_source INTERFACE)
target_sources(autocast_fortran_source INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/embed/autocast.f90>
                                                 $<INSTALL_INTERFACE:include/autocast.f90>)
target_link_libraries(autocast_fortran_source INTERFACE autocast)

add_library(autocast_core_interface INTERFACE)
target_include_directories(autocast_core_interface INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                           $<INSTALL_INTERFACE:include/autocast>)
target_compile_definitions(autocast_core_interface INTERFACE _GNU_SOURCE)
target_compile_features(autocast_core_interface INTERFACE c_std_11)
target_compile_options(autocast_core_interface INTERFACE $<$<COMPILE_LANGUAGE:C>:-fno-strict-aliasing>)
target_link_libraries(autocast_core_interface INTERFACE autocast_core)

add_library(autocast::fortran ALIAS autocast_fortran_source)
add_library(autocast::core ALIAS autocast_core_interface)
set_property(TARGET autocast_fortran_source PROPERTY EXPORT_NAME fortran)
set_property(TARGET autocast_core_interface PROPERTY EXPORT_NAME core)
set_property(TARGET autocast_core PROPERTY EXPORT_NAME core_library)
install(TARGETS autocast_fortran_source autocast_core_interface EXPORT autocast)
install(EXPORT autocast NAMESPACE autocast:: FILE autocast-targets.cmake DESTINATION lib/cmake/autocast)
write_basic_package_version_file(${generated}/autocast-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${here}/autocast-config.cmake ${generated}/autocast-config-version.cmake DESTINATION lib/cmake/autocast)
configure_file(${here}/autocast.pc.in ${generated}/autocast.pc @ONLY)
install(FILES ${generated}/autocast.pc DESTINATION lib/pkgconfig)

install(FILES core/embed/autocast.h core/embed/autocast.f90 DESTINATION include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} core/*.h)
list(FILTER headers EXCLUDE REGEX "^core/(backend/cpu/vector|backend/cuda|check|embed|lua|parallel/mpi|plot)/")
list(FILTER headers EXCLUDE REGEX "^core/store/grib/eccodes/")
foreach(header ${headers})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION include/autocast/${folder})
endforeach()

install(DIRECTORY configs DESTINATION share/autocast FILES_MATCHING PATTERN *.lua)
install(DIRECTORY scripts/examples/ apps/ DESTINATION share/autocast/examples
        PATTERN autocast EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES README.md DESTINATION share/doc/autocast)
install(DIRECTORY docs DESTINATION share/doc/autocast)
install(FILES ${here}/completion.sh DESTINATION share/bash-completion/completions RENAME autocast)

# The program writes the man page. A sanitized one needs its tests' settings to run reliably.
if(NOT CMAKE_CROSSCOMPILING AND NOT AUTOCAST_SANITIZE)
  add_custom_command(OUTPUT ${generated}/autocast.1
                     COMMAND ${CMAKE_COMMAND} -E env AUTOCAST_ALONE=1 $<TARGET_FILE:autocast_program> lua
                             ${here}/man_page.lua ${PROJECT_VERSION} ${generated}/autocast.1
                     DEPENDS autocast_program ${here}/man_page.lua scripts/autocast/commands/synopsis.lua
                             scripts/autocast/commands/usage.lua
                     VERBATIM)
  add_custom_target(autocast_man_page ALL DEPENDS ${generated}/autocast.1)
  install(FILES ${generated}/autocast.1 DESTINATION share/man/man1)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(${here}/packages.cmake)
endif()
