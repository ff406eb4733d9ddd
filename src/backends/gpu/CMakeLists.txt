find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(TREADLE_PYTHON ${Python3_EXECUTABLE} CACHE INTERNAL "")

treadle_library(backends/gpu treadle_passes)

# Runs describe_kernels.py on the portable kernels and on those of `backend`, into `output`, and sets `kernel_names` and
# `kernel_folders`. It runs when configuring, so that the linters find its files, and rewrites only those that change.
function(treadle_describe_kernels backend language output)
  set(script ${PROJECT_SOURCE_DIR}/src/backends/gpu/describe_kernels.py)
  set(folders ${PROJECT_SOURCE_DIR}/src/backends/gpu/kernels ${PROJECT_SOURCE_DIR}/src/backends/${backend}/kernels)
  list(TRANSFORM folders APPEND /* OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script} ${sources})
  execute_process(COMMAND ${TREADLE_PYTHON} ${script} ${language} ${output} ${folders} OUTPUT_VARIABLE names
                  COMMAND_ERROR_IS_FATAL ANY)
  set(kernel_names ${names} PARENT_SCOPE)
  set(kernel_folders ${folders} PARENT_SCOPE)
endfunction()
