# Defines TREADLE_HAS_VULKAN for treadle_backends when it is built.
