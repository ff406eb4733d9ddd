# Defines TREADLE_HAS_CUDA for treadle_backends when it is built.
