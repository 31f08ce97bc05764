# The GRIB plug-in. Nothing else links ecCodes, which would bring its picture codecs into every start.
# Debian's .pc file names folders that do not exist, so the library is looked for directly.
find_path(ECCODES_INCLUDE_DIR eccodes.h)
find_library(ECCODES_LIBRARY eccodes)
if(NOT ECCODES_INCLUDE_DIR OR NOT ECCODES_LIBRARY)
  set(reason "ecCodes was not found; install libeccodes-dev, or put its prefix in CMAKE_PREFIX_PATH")
  if(AUTOCAST_GRIB STREQUAL "AUTO")
    message(STATUS "No GRIB plug-in: ${reason}")
    return()
  endif()
  message(FATAL_ERROR "AUTOCAST_GRIB is on, but ${reason}")
endif()

file(GLOB grib_sources CONFIGURE_DEPENDS *.c)
add_library(autocast-grib MODULE ${grib_sources})
target_compile_options(autocast-grib PRIVATE ${AUTOCAST_WARNINGS} -fvisibility=hidden)
target_include_directories(autocast-grib SYSTEM PRIVATE ${ECCODES_INCLUDE_DIR})
target_link_libraries(autocast-grib PRIVATE autocast_core ${ECCODES_LIBRARY} Threads::Threads)
