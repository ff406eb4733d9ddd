// cuBLAS counts in columns, so it is asked for the transposed result: the product of b and a, each seen as transposed.
#include "backends/cuda/library_products.h"

#include <cublasLt.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "core/environment.h"
#include "core/error.h"

namespace treadle::cuda {
namespace {

using gpu::Slot;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TREADLE_BLAS_FUNCTION(member, name) decltype(&(name)) member = TREADLE_FUNCTION_OF(library, name)

// A toolkit's folder is often not among the dynamic linker's.
std::vector<std::string> blas_files() {
  const std::string file = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  return {file, fmt::format("{}/lib64/{}", text_variable({"CUDA_HOME", "CUDA_PATH"}, "/usr/local/cuda"), file)};
}

struct Blas {
  SharedLibrary library{blas_files(), "CUDA"};

  TREADLE_BLAS_FUNCTION(version, cublasLtGetVersion);
  TREADLE_BLAS_FUNCTION(describe, cublasLtGetStatusString);
  TREADLE_BLAS_FUNCTION(create, cublasLtCreate);
  TREADLE_BLAS_FUNCTION(destroy, cublasLtDestroy);
  TREADLE_BLAS_FUNCTION(init_product, cublasLtMatmulDescInit_internal);
  TREADLE_BLAS_FUNCTION(set_in_product, cublasLtMatmulDescSetAttribute);
  TREADLE_BLAS_FUNCTION(init_layout, cublasLtMatrixLayoutInit_internal);
  TREADLE_BLAS_FUNCTION(init_preference, cublasLtMatmulPreferenceInit_internal);
  TREADLE_BLAS_FUNCTION(set_in_preference, cublasLtMatmulPreferenceSetAttribute);
  TREADLE_BLAS_FUNCTION(choose, cublasLtMatmulAlgoGetHeuristic);
  TREADLE_BLAS_FUNCTION(multiply, cublasLtMatmul);

  void check(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLASLt failed: {}", describe(status));
  }
};

#undef TREADLE_BLAS_FUNCTION

// Without it Treadle's own kernels do the same, more slowly.
const std::optional<Blas>& blas() {
  static const auto loaded = []() -> std::optional<Blas> {
    try {
      return Blas{};
    } catch (const Error&) {
      return {};
    }
  }();
  return loaded;
}

// The arguments mean what product_tile.inc's do.
gpu::Signature library_signature() {
  gpu::Signature signature{.name = "library_product", .variants = {{}}};
  const auto add = [&](Slot::Kind kind, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      signature.slots.push_back({name, kind, signature.words, 1});
      signature.words += kind == Slot::kInput || kind == Slot::kOutput ? 2 : 1;
    }
  };
  add(Slot::kInput, {"a", "b", "addend"});
  add(Slot::kOutput, {"result", "workspace"});
  add(Slot::kInt, {"rows", "columns", "depth", "a_stride", "b_stride", "addend_stride", "result_stride", "a_across",
                   "b_across", "narrow_result", "workspace_bytes"});
  add(Slot::kFloat, {"scale", "addend_scale"});
  return signature;
}

// One launch, with its algorithm chosen. The choice is not timed, so that runs repeat to the bit.
class LibraryCall {
 public:
  LibraryCall(const Blas& blas, cublasLtHandle_t handle, const gpu::Launch& launch)
      : blas_(blas), handle_(handle), launch_(launch) {
    const int32_t rows = number("rows");
    const int32_t columns = number("columns");
    const int32_t depth = number("depth");
    const bool a_across = number("a_across") != 0;
    const bool b_across = number("b_across") != 0;
    blas_.check(blas_.init_product(&product_, sizeof(product_), CUBLAS_COMPUTE_32F, CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, b_across ? CUBLAS_OP_N : CUBLAS_OP_T);
    set(CUBLASLT_MATMUL_DESC_TRANSB, a_across ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (number("addend_stride") == 0) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, buffer("addend"));
    }
    a_ = layout(CUDA_R_16BF, a_across ? rows : depth, a_across ? depth : rows, number("a_stride"));
    b_ = layout(CUDA_R_16BF, b_across ? columns : depth, b_across ? depth : columns, number("b_stride"));
    result_ = layout(number("narrow_result") != 0 ? CUDA_R_16BF : CUDA_R_32F, columns, rows, number("result_stride"));
    choose_algorithm();
  }

  void operator()(CUstream stream) {
    const bool adds_matrix = number("addend_stride") > 0;
    const auto scale = std::bit_cast<float>(number("scale"));
    const float addend_scale = adds_matrix ? std::bit_cast<float>(number("addend_scale")) : 0;
    blas_.check(blas_.multiply(handle_, &product_, &scale, buffer("b"), &b_, buffer("a"), &a_, &addend_scale,
                               buffer(adds_matrix ? "addend" : "result"), &result_, buffer("result"), &result_,
                               &choice_.algo, buffer("workspace"), number("workspace_bytes"), stream));
  }

 private:
  const uint32_t* words_of(std::string_view name) const {
    return &launch_.words[std::ranges::find(launch_.kernel->slots, name, &Slot::name)->word];
  }
  int32_t number(std::string_view name) const { return static_cast<int32_t>(*words_of(name)); }
  void* buffer(std::string_view name) const {
    return std::bit_cast<void*>(words_of(name)[0] | uint64_t{words_of(name)[1]} << 32);
  }

  void set(cublasLtMatmulDescAttributes_t attribute, auto value) {
    blas_.check(blas_.set_in_product(&product_, attribute, static_cast<const void*>(&value), sizeof(value)));
  }

  cublasLtMatrixLayoutOpaque_t layout(cudaDataType type, int64_t length, int64_t lines, int64_t stride) const {
    cublasLtMatrixLayoutOpaque_t made;
    blas_.check(blas_.init_layout(&made, sizeof(made), type, length, lines, stride));
    return made;
  }

  void choose_algorithm() {
    constexpr uint32_t kAlignment = 16;
    cublasLtMatmulPreferenceOpaque_t preference;
    blas_.check(blas_.init_preference(&preference, sizeof(preference)));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      blas_.check(blas_.set_in_preference(&preference, attribute, &value, sizeof(value)));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, static_cast<uint64_t>(number("workspace_bytes")));
    // Partial sums stay in float32.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(operand, kAlignment);
    }
    int found = 0;
    blas_.check(blas_.choose(handle_, &product_, &b_, &a_, &result_, &result_, &preference, 1, &choice_, &found));
    require(found > 0, "cuBLASLt has no way to multiply [{} x {}] by [{} x {}]", number("rows"), number("depth"),
            number("depth"), number("columns"));
  }

  const Blas& blas_;
  cublasLtHandle_t handle_;
  gpu::Launch launch_;
  cublasLtMatmulDescOpaque_t product_;
  cublasLtMatrixLayoutOpaque_t a_;
  cublasLtMatrixLayoutOpaque_t b_;
  cublasLtMatrixLayoutOpaque_t result_;
  cublasLtMatmulHeuristicResult_t choice_;
};

class LibraryProducts final : public Launcher {
 public:
  explicit LibraryProducts(const Context& context) : context_(context) {}

  const gpu::Signature* find_kernel(std::string_view name) override {
    return name == signature_.name && blas() ? &signature_ : nullptr;
  }

  Enqueue prepare(const gpu::Launch& launch) override {
    if (!handle_) {
      cublasLtHandle_t created = nullptr;
      blas()->check(blas()->create(&created));
      handle_ = context_.own(created, blas()->destroy);
    }
    return LibraryCall(*blas(), handle_.get(), launch);
  }

 private:
  const Context& context_;
  const gpu::Signature signature_ = library_signature();
  Owned<cublasLtHandle_t> handle_;
};

}  // namespace

std::string describe_library() { return blas() ? fmt::format("cuBLASLt {}", blas()->version()) : "no cuBLASLt"; }

std::unique_ptr<Launcher> make_library_products(const Context& context) {
  return std::make_unique<LibraryProducts>(context);
}

}  // namespace treadle::cuda
