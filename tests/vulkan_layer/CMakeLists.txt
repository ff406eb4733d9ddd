# build/vulkan_layer: a layer that makes lavapipe look like other devices, and fail as they do.
if(NOT TARGET treadle_vulkan)
  return()
endif()
add_library(vulkan_layer MODULE layer.cpp)
target_include_directories(vulkan_layer SYSTEM PRIVATE ${TREADLE_VULKAN_HEADERS})
set_target_properties(vulkan_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/vulkan_layer)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/vulkan_layer/layer.json INPUT layer.json)
