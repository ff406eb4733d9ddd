# Defines TREADLE_HAS_VULKAN for treadle_backends when it is built. Only headers are needed: the loader is not linked.
if(NOT TREADLE_VULKAN)
  return()
endif()
find_path(TREADLE_VULKAN_HEADERS vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
find_program(TREADLE_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)
if(NOT TREADLE_VULKAN_HEADERS OR NOT TREADLE_GLSLC)
  message(WARNING "Building without Vulkan, which needs its headers and glslc")
  return()
endif()

set(shaders ${CMAKE_CURRENT_BINARY_DIR}/shaders)
treadle_describe_kernels(vulkan glsl ${shaders})
list(TRANSFORM kernel_folders PREPEND -I OUTPUT_VARIABLE includes)

# glslc does not optimise: every driver does, once it knows the specialisation constants.
foreach(name IN LISTS kernel_names)
  set(words ${shaders}/${name}.words)
  add_custom_command(
    OUTPUT ${words}
    COMMAND ${TREADLE_GLSLC} --target-env=vulkan1.2 -Werror -mfmt=num ${includes} -MD -MF ${words}.d -o ${words}
            ${shaders}/${name}.comp
    DEPENDS ${shaders}/${name}.comp
    DEPFILE ${words}.d
    COMMENT "Compiling the shader ${name}"
    VERBATIM)
  list(APPEND compiled ${words})
  string(APPEND arrays "const uint32_t ${name}_words[] = {\n#include \"${name}.words\"\n};\n")
  string(APPEND spans "${name}_words, ")
endforeach()
configure_file(shaders.cpp.in ${shaders}/shaders.cpp @ONLY)
set_source_files_properties(${shaders}/shaders.cpp PROPERTIES OBJECT_DEPENDS "${compiled}" COMPILE_OPTIONS -O0
                                                              SKIP_UNITY_BUILD_INCLUSION ON)

treadle_library(backends/vulkan treadle_gpu)
target_sources(treadle_vulkan PRIVATE ${shaders}/shaders.cpp)
target_include_directories(treadle_vulkan SYSTEM PUBLIC ${TREADLE_VULKAN_HEADERS})
target_link_libraries(treadle_backends PUBLIC treadle_vulkan)
target_compile_definitions(treadle_backends PRIVATE TREADLE_HAS_VULKAN)
