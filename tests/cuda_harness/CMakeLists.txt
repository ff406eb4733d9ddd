# build/cuda_harness/libcuda.so.1: a stand-in for NVIDIA's driver, which runs the kernels on the host. See docs/cuda.md.
if(NOT TARGET treadle_cuda OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
get_target_property(wrappers treadle_cuda KERNEL_WRAPPERS)
get_target_property(kernel_folders treadle_cuda KERNEL_FOLDERS)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_UNITY_BUILD OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_emulator OBJECT ${sources})
target_include_directories(cuda_emulator PUBLIC .. platform ${kernel_folders})
target_link_libraries(cuda_emulator PUBLIC treadle_cuda_headers)
# Products and sums are fused, as nvcc fuses them. Kernels see one array as several types, and fibers change stacks.
target_compile_options(cuda_emulator PUBLIC -march=x86-64-v3 -ffp-contract=fast -fno-math-errno -fno-strict-aliasing
                       -fcf-protection=none)

add_library(cuda_harness MODULE ${wrappers})
set_source_files_properties(${wrappers} PROPERTIES LANGUAGE CXX)
target_link_libraries(cuda_harness PRIVATE cuda_emulator)
set_target_properties(cuda_harness PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cuda_harness)
