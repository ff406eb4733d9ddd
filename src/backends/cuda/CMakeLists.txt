# Defines TREADLE_HAS_CUDA for treadle_backends when it is built.
if(NOT TREADLE_CUDA OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA toolkit of version 12 or later: building without the CUDA backend")
  return()
endif()

set(TREADLE_CUDA_ARCHITECTURES "80;90" CACHE STRING "Compute capabilities that get machine code; later ones use PTX")
# Once on, it stays on, so that building without the tests afterwards compiles no kernel again.
if(TREADLE_BUILD_TESTS)
  option(TREADLE_CUDA_FORBID_SPILLS "Fail if a kernel spills registers" ON)
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
treadle_describe_kernels(cuda cpp ${generated})

# Later GPUs compile the PTX of the newest architecture.
set(architectures ${TREADLE_CUDA_ARCHITECTURES})
list(SORT architectures COMPARE NATURAL)
list(GET architectures -1 newest)
list(TRANSFORM architectures REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0" OUTPUT_VARIABLE machines)
set(nvcc_options -std=c++20 -fatbin ${machines} -gencode=arch=compute_${newest},code=compute_${newest}
    -diag-suppress=177 -Xfatbin=-compress-all -Xptxas=--warn-on-spills)
if(TREADLE_CUDA_FORBID_SPILLS)
  list(APPEND nvcc_options -Xptxas=--warning-as-error)
endif()
# No toolkit lists GCC 16 yet, but it only preprocesses: a kernel has no host code. C++20 is the newest that nvcc has.
list(APPEND nvcc_options -ccbin=${CMAKE_CXX_COMPILER} -allow-unsupported-compiler)
list(TRANSFORM kernel_folders PREPEND -I OUTPUT_VARIABLE includes)

foreach(name IN LISTS kernel_names)
  set(image ${generated}/${name}.fatbin)
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} ${nvcc_options} ${includes}
            -I${CMAKE_CURRENT_SOURCE_DIR}/platform -MD -MF ${image}.d -o ${image} ${generated}/${name}.cu
    DEPENDS ${generated}/${name}.cu
    DEPFILE ${image}.d
    COMMENT "Compiling the CUDA kernel ${name}"
    VERBATIM)
  list(APPEND images ${image})
  string(APPEND image_lines "IMAGE(${name}, \"${image}\")\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/images.inc CONTENT "@image_lines@" @ONLY)
set_source_files_properties(images.cpp PROPERTIES OBJECT_DEPENDS "${images}" SKIP_UNITY_BUILD_INCLUSION ON)

# Searched last, since a distribution's toolkit is in /usr/include, beside another C library's headers.
add_library(treadle_cuda_headers INTERFACE)
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -idirafter OUTPUT_VARIABLE toolkit_includes)
target_compile_options(treadle_cuda_headers INTERFACE ${toolkit_includes})

treadle_library(backends/cuda treadle_gpu)
target_include_directories(treadle_cuda PRIVATE ${generated})
target_link_libraries(treadle_cuda PRIVATE treadle_cuda_headers)
# For the tests, which compile the same wrappers for the host.
list(TRANSFORM kernel_names REPLACE ".+" "${generated}/\\0.cu" OUTPUT_VARIABLE wrappers)
set_target_properties(treadle_cuda PROPERTIES KERNEL_WRAPPERS "${wrappers}" KERNEL_FOLDERS "${kernel_folders}")

target_link_libraries(treadle_backends PUBLIC treadle_cuda)
target_compile_definitions(treadle_backends PRIVATE TREADLE_HAS_CUDA)
