# The CUDA plug-in's own sources, built for the host against the stand-in (see standin.h). Nothing here is installed.
set(CMAKE_CXX_STANDARD 17)

set(cxx_warnings ${AUTOCAST_WARNINGS} -Wno-unknown-pragmas -Wno-missing-field-initializers)
list(FILTER cxx_warnings EXCLUDE REGEX prototypes)
# AddressSanitizer cannot follow the fibers. A misaligned access, or an index beyond a shared array, traps in any build.
set(cxx_options ${cxx_warnings} -fno-sanitize=all -fno-strict-aliasing)
set(kernel_options -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error -include cuda_runtime.h)

file(GLOB standin_sources CONFIGURE_DEPENDS *.cpp)
add_library(standin OBJECT ${standin_sources})
target_include_directories(standin BEFORE PUBLIC include)
target_compile_options(standin PRIVATE ${cxx_options} PUBLIC -O1 -fvisibility=hidden)
target_link_libraries(standin PUBLIC Threads::Threads)

function(add_kernels name)
  add_library(${name} OBJECT ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  target_compile_options(${name} PRIVATE ${cxx_options} ${kernel_options})
  target_link_libraries(${name} PRIVATE standin)
endfunction()

add_kernels(standin_samples samples.cu)
target_link_libraries(test_support_cuda_standin PRIVATE standin standin_samples)
target_compile_definitions(test_support_cuda_standin PRIVATE AC_HAVE_STANDIN)

# The device "standin" is the plug-in as it is. In "standinmutant" its products swap two leading dimensions, to show
# that the tests would notice.
set(plugin ${PROJECT_SOURCE_DIR}/core/backend/cuda)
set(right "g->b.leading, g->b.stride, g->a.data, g->type, g->a.leading")
set(wrong "g->a.leading, g->b.stride, g->a.data, g->type, g->b.leading")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${plugin}/product.c)
file(READ ${plugin}/product.c original)
string(REPLACE "${right}" "${wrong}" mutated "${original}")
if(mutated STREQUAL original)
  message(FATAL_ERROR "${plugin}/product.c no longer has \"${right}\"; bring the mutation here up to date")
endif()
file(CONFIGURE OUTPUT mutant_product.c CONTENT "@mutated@" @ONLY)

file(GLOB kernel_sources CONFIGURE_DEPENDS ${plugin}/*.cu)
file(GLOB host_sources CONFIGURE_DEPENDS ${plugin}/*.c)
list(REMOVE_ITEM host_sources ${plugin}/product.c)
add_kernels(standin_kernels ${kernel_sources})
add_library(standin_host OBJECT ${host_sources})
target_compile_options(standin_host PRIVATE ${AUTOCAST_WARNINGS})
target_link_libraries(standin_host PRIVATE standin)

function(add_device name product)
  add_library(autocast-${name} MODULE ${product})
  target_compile_options(autocast-${name} PRIVATE ${AUTOCAST_WARNINGS})
  target_link_libraries(autocast-${name} PRIVATE autocast_core standin standin_kernels standin_host)
  add_dependencies(test_core_backend_cuda autocast-${name})
endfunction()
add_device(standin ${plugin}/product.c)
add_device(standinmutant ${CMAKE_CURRENT_BINARY_DIR}/mutant_product.c)
target_compile_definitions(test_core_backend_cuda PRIVATE AC_HAVE_STANDIN)
target_link_libraries(test_core_backend_cuda PRIVATE ${CMAKE_DL_LIBS})
