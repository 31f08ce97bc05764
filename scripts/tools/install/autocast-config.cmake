# find_package(autocast) gives autocast::autocast, autocast::fortran and autocast::core.
include("${CMAKE_CURRENT_LIST_DIR}/autocast-targets.cmake")
