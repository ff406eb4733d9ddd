// A stand-in for the part of cuBLASLt that Treadle calls, which checks what the library's manual demands.
#include "cuda_harness/address_space.h"
#include "cuda_harness/state.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <numeric>

using namespace treadle::harness;

namespace {

// These two live in the library's opaque structs.
struct Description {
  cublasOperation_t transpose_a = CUBLAS_OP_N;
  cublasOperation_t transpose_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const float* bias = nullptr;
};

// Column by column.
struct Layout {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t stride;

  int64_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }

  bool fits(const void* data) const {
    const auto address = std::bit_cast<uint64_t>(data);
    const Bounds bounds = address_space.pages[(address - address_space.first) / kPageBytes].allocation;
    const uint64_t bytes = ((columns - 1) * stride + rows) * element_bytes();
    return stride >= rows && address % 16 == 0 && stride * element_bytes() % 16 == 0 &&
           address - bounds.first + bytes <= bounds.bytes;
  }

  float get(const void* data, int64_t row, int64_t column) const {
    if (type == CUDA_R_32F) return static_cast<const float*>(data)[column * stride + row];
    return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(data)[column * stride + row]} << 16);
  }

  void set(void* data, int64_t row, int64_t column, float value) const {
    const auto bits = std::bit_cast<uint32_t>(value);
    if (type == CUDA_R_32F) {
      static_cast<float*>(data)[column * stride + row] = value;
    } else {
      static_cast<uint16_t*>(data)[column * stride + row] = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
  }

  // One line after another, each over the depth.
  std::vector<float> lines(const void* data, bool lines_are_columns) const {
    std::vector<float> all(rows * columns);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) {
        all[lines_are_columns ? column * rows + row : row * columns + column] = get(data, row, column);
      }
    }
    return all;
  }
};

template <class T>
T& inside(void* opaque) {
  return *static_cast<T*>(opaque);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): as in cublasLt.h.
size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "the harness refused the call"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = reinterpret_cast<cublasLtHandle_t>(current_context);
  return current_context == nullptr ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t /*handle*/) { return CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t product, size_t /*bytes*/,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  new (product) Description;
  return compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  const auto set = [&](auto& field) {
    if (bytes != sizeof(field)) return CUBLAS_STATUS_INVALID_VALUE;
    std::memcpy(static_cast<void*>(&field), value, bytes);
    return CUBLAS_STATUS_SUCCESS;
  };
  auto& description = inside<Description>(product);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return set(description.transpose_a);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return set(description.transpose_b);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return set(description.epilogue);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return set(description.bias);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t /*bytes*/, cudaDataType type,
                                                 uint64_t rows, uint64_t columns, int64_t stride) {
  new (layout) Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), stride};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t /*preference*/, size_t /*bytes*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t /*preference*/,
                                                    cublasLtMatmulPreferenceAttributes_t /*attribute*/,
                                                    const void* /*value*/, size_t /*bytes*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t /*preference*/, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t /*results*/[], int* found) {
  *found = inside<Layout>(a).type == CUDA_R_16BF && inside<Layout>(b).type == CUDA_R_16BF ? 1 : 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* /*algorithm*/, void* /*workspace*/,
                              size_t /*workspace_bytes*/, cudaStream_t stream) {
  const Description form = inside<Description>(product);
  const Layout left = inside<Layout>(a_layout);
  const Layout right = inside<Layout>(b_layout);
  const Layout addend = inside<Layout>(c_layout);
  const Layout result = inside<Layout>(d_layout);
  const bool turns_a = form.transpose_a == CUBLAS_OP_T;
  const bool turns_b = form.transpose_b == CUBLAS_OP_T;
  const int64_t depth = turns_a ? left.rows : left.columns;
  const bool agree = result.rows == (turns_a ? left.columns : left.rows) &&
                     result.columns == (turns_b ? right.rows : right.columns) &&
                     depth == (turns_b ? right.columns : right.rows) && addend.type == result.type;
  if (!agree || !left.fits(a) || !right.fits(b) || !addend.fits(c) || !result.fits(d))
    return CUBLAS_STATUS_INVALID_VALUE;

  const auto multiply = [=, scale = *static_cast<const float*>(alpha),
                         addend_scale = *static_cast<const float*>(beta)] {
    const std::vector<float> rows = left.lines(a, turns_a);
    const std::vector<float> columns = right.lines(b, !turns_b);
    for (int64_t column = 0; column < result.columns; ++column) {
      for (int64_t row = 0; row < result.rows; ++row) {
        const float* line = &rows[row * depth];
        float value = scale * std::transform_reduce(line, line + depth, &columns[column * depth], 0.0F);
        if (addend_scale != 0) value += addend_scale * addend.get(c, row, column);
        if (form.epilogue == CUBLASLT_EPILOGUE_BIAS) value += form.bias[row];
        result.set(d, row, column, value);
      }
    }
    return CUDA_SUCCESS;
  };
  const CUresult submitted = call(__func__, Needs::kContext, [&] { return submit(stream, multiply); });
  return submitted == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
// NOLINTEND(readability-identifier-naming)
