// The harness must refuse what a GPU would, and give wrong results where a GPU might.
#include <cuda.h>
#include <gmock/gmock.h>

#include <array>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include "cuda_harness/group.h"

namespace treadle::harness {
namespace {

#include "mistakes.inc"

class Harness : public testing::Test {
 protected:
  void SetUp() override {
    constexpr uint32_t kFatbinMagic = 0xBA55ED50;
    CUcontext context = nullptr;
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, 0);
    cuStreamCreate(&branch, 0);
    cuEventCreate(&event, 0);
    ASSERT_EQ(cuModuleLoadData(&module, &kFatbinMagic), CUDA_SUCCESS);
  }

  void TearDown() override { cuDevicePrimaryCtxRelease(0); }

  CUdeviceptr upload(const std::vector<float>& numbers) {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, 4 * numbers.size()), CUDA_SUCCESS);
    EXPECT_EQ(cuMemcpyHtoDAsync(address, numbers.data(), 4 * numbers.size(), stream), CUDA_SUCCESS);
    return address;
  }

  std::vector<float> download(CUdeviceptr address, size_t count) {
    std::vector<float> numbers(count);
    EXPECT_EQ(cuMemcpyDtoHAsync(numbers.data(), address, 4 * count, stream), CUDA_SUCCESS);
    return numbers;
  }

  struct Loaded {
    CUfunction function;
    int threads;
    int shared_bytes;
  };

  Loaded load(const std::string& name) {
    const std::string symbol = "treadle_" + name;
    const Kernel& kernel = *Kernel::find(symbol.c_str());
    Loaded loaded{nullptr, kernel.threads, kernel.shared_bytes};
    EXPECT_EQ(cuModuleGetFunction(&loaded.function, module, symbol.c_str()), CUDA_SUCCESS);
    return loaded;
  }

  Loaded load_large() {
    const Loaded large = load("large");
    cuFuncSetAttribute(large.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, large.shared_bytes);
    return large;
  }

  static CUresult launch(const Loaded& kernel, CUdeviceptr values, CUdeviceptr results, CUstream on) {
    std::array arguments{values, results};
    void* parameter = arguments.data();
    return cuLaunchKernel(kernel.function, 1, 1, 1, kernel.threads, 1, 1, kernel.shared_bytes, on, &parameter, nullptr);
  }

  CUresult run_with(Mistake mistake) {
    std::vector<float> values(64);
    std::iota(values.begin(), values.end(), 1.0F);
    reversal = upload(values);
    EXPECT_EQ(launch(load("faults_" + std::to_string(mistake)), upload(values), reversal, stream), CUDA_SUCCESS);
    return cuStreamSynchronize(stream);
  }

  bool is_reversed() {
    std::vector<float> expected(64);
    std::iota(expected.rbegin(), expected.rend(), 1.0F);
    return download(reversal, 64) == expected;
  }

  void order(CUstream earlier, CUstream later) {
    cuEventRecord(event, earlier);
    cuStreamWaitEvent(later, event, 0);
  }

  CUstream stream = nullptr;
  CUstream branch = nullptr;
  CUevent event = nullptr;
  CUmodule module = nullptr;
  CUgraph graph = nullptr;
  CUdeviceptr reversal = 0;
};

TEST_F(Harness, ACorrectKernelIsRightInEveryOrder) {
  for (int run = 0; run < 50; ++run) {
    ASSERT_EQ(run_with(kNoMistake), CUDA_SUCCESS);
    ASSERT_TRUE(is_reversed());
  }
}

TEST_F(Harness, MissingWaitsGiveWrongResults) {
  for (const Mistake mistake : {kUnwrittenSharedMemory, kNoWaitForCopies, kNoBarrier, kNoWarpBarrier}) {
    ASSERT_EQ(run_with(mistake), CUDA_SUCCESS);
    EXPECT_FALSE(is_reversed()) << mistake;
  }
}

class Faults : public Harness, public testing::WithParamInterface<std::tuple<Mistake, CUresult, const char*>> {};

TEST_P(Faults, StopTheDeviceAndAreDescribed) {
  const auto [mistake, fault, description] = GetParam();
  testing::internal::CaptureStderr();
  EXPECT_EQ(run_with(mistake), fault);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr(description));
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 4), fault);
}

INSTANTIATE_TEST_SUITE_P(
    Harness, Faults,
    testing::Values(std::tuple(kPastAllocation, CUDA_ERROR_ILLEGAL_ADDRESS, "byte 256 of an allocation of 256"),
                    std::tuple(kBeforeAllocation, CUDA_ERROR_ILLEGAL_ADDRESS, "byte -4 of an allocation"),
                    std::tuple(kPastSharedArray, CUDA_ERROR_ILLEGAL_ADDRESS, "byte 256 of shared memory"),
                    std::tuple(kMisalignedVector, CUDA_ERROR_MISALIGNED_ADDRESS, "16 bytes at byte 4 of an allocation"),
                    std::tuple(kMisalignedMatrixRow, CUDA_ERROR_MISALIGNED_ADDRESS, "byte 260 of shared memory"),
                    std::tuple(kMisalignedCopy, CUDA_ERROR_MISALIGNED_ADDRESS, "byte 8 of an allocation"),
                    std::tuple(kBarrierInOneWarp, CUDA_ERROR_LAUNCH_FAILED, "diverges: it is at the barrier"),
                    std::tuple(kShuffleInSomeLanes, CUDA_ERROR_LAUNCH_FAILED, "at the warp's instruction"),
                    std::tuple(kReturnBeforeBarrier, CUDA_ERROR_LAUNCH_FAILED, "has returned")));

TEST_F(Harness, FreedMemoryIsOutOfBounds) {
  const CUdeviceptr number = upload({1});
  ASSERT_EQ(launch(load_large(), number, number, stream), CUDA_SUCCESS);
  cuMemFree(number);
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Harness, LaunchesHaveAGpusLimits) {
  const CUdeviceptr number = upload({1});
  Loaded large = load("large");
  EXPECT_EQ(launch(large, number, number, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuFuncSetAttribute(large.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100 * 1024),
            CUDA_ERROR_INVALID_VALUE);
  large = load_large();
  EXPECT_EQ(launch(large, number, number, stream), CUDA_SUCCESS);
  large.threads = 2048;
  EXPECT_EQ(launch(large, number, number, stream), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Harness, AllocatingSpoilsACapture) {
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(Harness, BranchesMustJoinAndRunInReverse) {
  const Loaded large = load_large();
  const CUdeviceptr one = upload({1});
  const CUdeviceptr ten = upload({10});
  const CUdeviceptr result = upload({0});
  for (const bool joined : {false, true}) {
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    order(stream, branch);
    launch(large, one, result, stream);
    launch(large, ten, result, branch);
    if (joined) order(branch, stream);
    ASSERT_EQ(cuStreamEndCapture(stream, &graph), joined ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  }
  CUgraphExec executable = nullptr;
  cuGraphInstantiateWithFlags(&executable, graph, 0);
  cuGraphLaunch(executable, stream);
  EXPECT_EQ(download(result, 1)[0], 2 * 10 + 1);
}

TEST_F(Harness, PinnedMemoryIsReadLate) {
  const CUdeviceptr number = upload({0});
  void* pinned = nullptr;
  cuMemHostAlloc(&pinned, 4, 0);
  *static_cast<float*>(pinned) = 1;
  cuMemcpyHtoDAsync(number, pinned, 4, stream);
  *static_cast<float*>(pinned) = 2;
  EXPECT_EQ(download(number, 1)[0], 2);
}

TEST_F(Harness, TensorCoresMultiplyRoundedOperands) {
  std::vector<float> whole(256 + 128);
  std::vector<float> perturbed(whole.size());  // By less than any of the formats keeps.
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i] = static_cast<float>(i * i % 61) - 30;
    perturbed[i] = whole[i] * (1 + 0x1p-14F);
  }
  std::vector<float> expected(128);
  for (int i = 0; i < 128; ++i) {
    for (int k = 0; k < 16; ++k) expected[i] += whole[i / 8 * 16 + k] * whole[256 + k * 8 + i % 8];
  }
  for (int format = 0; format < 3; ++format) {
    const CUdeviceptr results = upload(std::vector<float>(128));
    launch(load("tile_product_" + std::to_string(format)), upload(perturbed), results, stream);
    EXPECT_EQ(download(results, 128), expected) << format;
  }
}

}  // namespace
}  // namespace treadle::harness
