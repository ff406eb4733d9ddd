cmake_minimum_required(VERSION 4.4)
project(treadle VERSION 0.1.0 LANGUAGES CXX)

option(TREADLE_BUILD_TESTS "Build the C++ tests" OFF)
option(TREADLE_CUDA "Build the CUDA backend, if a toolkit is found" ON)
option(TREADLE_VULKAN "Build the Vulkan backend, if its headers and glslc are found" ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Treadle needs GCC 16, and this is ${CMAKE_CXX_COMPILER_VERSION}. scripts/build installs it.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# The kernels are vectorised by hand, so -O3 would only slow the build. Asserts guard our own invariants and stay on.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PCRE2 REQUIRED COMPONENTS 8BIT)
find_package(utf8proc REQUIRED)
find_package(miniz REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/parser/parser.hpp REQUIRED)  # Its headers come with no CMake package.
find_package(CURL REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_library(EDIT_LIBRARY edit REQUIRED)
find_path(EDIT_INCLUDE_DIR histedit.h REQUIRED)

# Every source file in src/<folder> becomes the library treadle_<folder>, linked to the remaining arguments. A
# folder inside it that has a CMakeLists.txt is a library of its own.
function(treadle_library folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
  file(GLOB inner_lists RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/${folder}/*/CMakeLists.txt)
  foreach(list IN LISTS inner_lists)
    cmake_path(GET list PARENT_PATH inner)
    list(FILTER sources EXCLUDE REGEX "/${inner}/")
  endforeach()
  add_library(treadle_${name} STATIC ${sources})
  target_include_directories(treadle_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(treadle_${name} PUBLIC ${ARGN})
  set_target_properties(treadle_${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
endfunction()

# Imports point one way: a library may use only those above it.
treadle_library(core fmt::fmt hwy::hwy nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
treadle_library(graph treadle_core)
treadle_library(ops treadle_graph)
treadle_library(passes treadle_ops)
add_subdirectory(src/backends/gpu)
treadle_library(backends treadle_passes treadle_gpu)
add_subdirectory(src/backends/cuda)
add_subdirectory(src/backends/vulkan)
treadle_library(layers treadle_ops)
treadle_library(text treadle_core PCRE2::8BIT utf8proc::utf8proc)
treadle_library(jinja treadle_text)
treadle_library(chat treadle_jinja)
treadle_library(report treadle_core utf8proc::utf8proc)
treadle_library(data treadle_chat treadle_report)
treadle_library(formats treadle_core miniz::miniz)
treadle_library(hub treadle_core)
treadle_library(models treadle_layers treadle_formats treadle_text treadle_hub)
treadle_library(generate treadle_models)
treadle_library(train treadle_chat treadle_generate treadle_passes treadle_data treadle_report)

target_include_directories(treadle_data SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
# These two are not linked, but loaded when the Hub is asked.
target_include_directories(treadle_hub SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(treadle ${cli_sources})
target_compile_definitions(treadle PRIVATE TREADLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(treadle PRIVATE treadle_train treadle_chat treadle_backends CLI11::CLI11 ${EDIT_LIBRARY})
target_include_directories(treadle SYSTEM PRIVATE ${EDIT_INCLUDE_DIR})

# Most compile time goes to the same headers and templates, so -DCMAKE_UNITY_BUILD=ON joins files. These two stay apart:
# one includes itself for each instruction set, and the other runs once and is mostly the parser's templates.
set_source_files_properties(src/backends/cpu/simd/simd.cpp src/cli/command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(src/cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(TREADLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
