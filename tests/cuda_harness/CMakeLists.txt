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
# The same file answers for cuBLASLt, whose major version is the toolkit's.
find_package(CUDAToolkit QUIET)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/cuda_harness)
file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/cuda_harness/libcublasLt.so.${CUDAToolkit_VERSION_MAJOR} SYMBOLIC)

# The harness's own tests, with kernels that are faulty on purpose.
file(GLOB test_kernels CONFIGURE_DEPENDS tests/*.kernel)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${test_kernels})
execute_process(COMMAND ${TREADLE_PYTHON} ${PROJECT_SOURCE_DIR}/src/backends/gpu/describe_kernels.py cpp
                        ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/tests
                OUTPUT_VARIABLE test_wrappers COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM test_wrappers REPLACE ".+" "${CMAKE_CURRENT_BINARY_DIR}/\\0.cu")
set_source_files_properties(${test_wrappers} PROPERTIES LANGUAGE CXX)
add_executable(cuda_harness_test tests/harness_test.cpp ${test_wrappers})
target_include_directories(cuda_harness_test PRIVATE tests)
target_compile_options(cuda_harness_test PRIVATE -O1)
target_link_libraries(cuda_harness_test PRIVATE cuda_emulator GTest::gmock_main)
add_test(NAME cuda_harness COMMAND cuda_harness_test)
