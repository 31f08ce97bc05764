# What CPack makes: an archive of the whole tree, and on Debian a .deb. There each plug-in has a package of its own, so
# that autocast itself depends on none of MPI, CUDA and ecCodes.
set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/package_checks.cmake)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME autocast-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The autocast maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "autoregressive forecasting of physical fields")
set(CPACK_STRIP_FILES ON)
# A packager's umask must not hide the folders from other users.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)
# CPack's archive of the source would take in the build folders and runs; `git archive` does that job.
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_AUTOCAST_PACKAGE_NAME autocast)
set(CPACK_DEBIAN_AUTOCAST_PACKAGE_RECOMMENDS "autocast-grib")
set(CPACK_DEBIAN_AUTOCAST_PACKAGE_SUGGESTS "autocast-mpi, autocast-cuda, lua5.4")
set(CPACK_DEBIAN_AUTOCAST_DESCRIPTION "Trains neural surrogates on gridded data, rolls out ensembles and scores them.
This has the program, the Lua module, and the library with its headers.")

set(CPACK_DEBIAN_AUTOCAST_MPI_PACKAGE_NAME autocast-mpi)
set(CPACK_DEBIAN_AUTOCAST_MPI_PACKAGE_DEPENDS "autocast (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_AUTOCAST_MPI_PACKAGE_RECOMMENDS "openmpi-bin")
if(MPI_C_LIB_NAMES MATCHES mpich)
  set(CPACK_DEBIAN_AUTOCAST_MPI_PACKAGE_RECOMMENDS "mpich")
endif()
set(CPACK_DEBIAN_AUTOCAST_MPI_DESCRIPTION "The plug-in for jobs on several MPI ranks.")

set(CPACK_DEBIAN_AUTOCAST_GRIB_PACKAGE_NAME autocast-grib)
set(CPACK_DEBIAN_AUTOCAST_GRIB_PACKAGE_DEPENDS "autocast (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_AUTOCAST_GRIB_DESCRIPTION "The plug-in that reads GRIB files, through ecCodes.")

# NVIDIA's libraries seldom come from dpkg, and their packages' names differ between its sources.
set(CPACK_DEBIAN_AUTOCAST_CUDA_PACKAGE_NAME autocast-cuda)
set(CPACK_DEBIAN_AUTOCAST_CUDA_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_AUTOCAST_CUDA_PACKAGE_DEPENDS "autocast (= ${PROJECT_VERSION}), libstdc++6")
if(TARGET autocast-cuda)
  get_directory_property(cuda_release DIRECTORY core/backend/cuda DEFINITION CUDAToolkit_VERSION_MAJOR)
endif()
set(CPACK_DEBIAN_AUTOCAST_CUDA_DESCRIPTION "The plug-in for NVIDIA GPUs. Install NVIDIA's driver, and cuBLAS, cuFFT and
cuDNN for CUDA ${cuda_release}, beside it.")

include(CPack)
