// The variants of faults.kernel.
enum Mistake {
  kNoMistake,
  kPastAllocation,
  kBeforeAllocation,
  kPastSharedArray,
  kMisalignedVector,
  kMisalignedMatrixRow,
  kMisalignedCopy,
  kBarrierInOneWarp,
  kShuffleInSomeLanes,
  kReturnBeforeBarrier,
  kUnwrittenSharedMemory,
  kNoWaitForCopies,
  kNoBarrier,
  kNoWarpBarrier,
};
