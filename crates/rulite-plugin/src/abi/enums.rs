//! Enums

use std::ffi::c_int;

/// An operator's code in the file format. The header lists those of [`rulite::Builtin`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct TfLiteBuiltinOperator(pub c_int);

c_enums! {
    /// How a call ended.
    enum TfLiteStatus {
        kTfLiteOk = 0,
        kTfLiteError = 1,
        kTfLiteDelegateError = 2,
        kTfLiteApplicationError = 3,
        kTfLiteDelegateDataNotFound = 4,
        kTfLiteDelegateDataWriteError = 5,
        kTfLiteDelegateDataReadError = 6,
        kTfLiteUnresolvedOps = 7,
        kTfLiteCancelled = 8,
        kTfLiteOutputShapeNotKnown = 9,
    }
    /// The type of a tensor's elements.
    enum TfLiteType {
        kTfLiteNoType = 0,
        kTfLiteFloat32 = 1,
        kTfLiteInt32 = 2,
        kTfLiteUInt8 = 3,
        kTfLiteInt64 = 4,
        kTfLiteString = 5,
        kTfLiteBool = 6,
        kTfLiteInt16 = 7,
        kTfLiteComplex64 = 8,
        kTfLiteInt8 = 9,
        kTfLiteFloat16 = 10,
        kTfLiteFloat64 = 11,
        kTfLiteComplex128 = 12,
        kTfLiteUInt64 = 13,
        kTfLiteResource = 14,
        kTfLiteVariant = 15,
        kTfLiteUInt32 = 16,
        kTfLiteUInt16 = 17,
        kTfLiteInt4 = 18,
        kTfLiteBFloat16 = 19,
        kTfLiteInt2 = 20,
        kTfLiteUInt4 = 21,
        kTfLiteFloat8E4M3FN = 22,
        kTfLiteFloat8E5M2 = 23,
    }
    /// Which struct a `TfLiteQuantization` points to.
    enum TfLiteQuantizationType {
        kTfLiteNoQuantization = 0,
        kTfLiteAffineQuantization = 1,
        kTfLiteBlockwiseQuantization = 2,
        kTfLiteMultiAxisQuantization = 3,
    }
    /// Whose memory holds a tensor. A dynamic tensor owns what `malloc` gave it.
    enum TfLiteAllocationType {
        kTfLiteMemNone = 0,
        kTfLiteMmapRo = 1,
        kTfLiteArenaRw = 2,
        kTfLiteArenaRwPersistent = 3,
        kTfLiteDynamic = 4,
        kTfLitePersistentRo = 5,
        kTfLiteCustom = 6,
        kTfLiteVariantObject = 7,
        kTfLiteNonCpu = 8,
    }
    /// How a tensor's memory was obtained.
    enum TfLiteAllocationStrategy {
        kTfLiteAllocationStrategyUnknown = 0,
        kTfLiteAllocationStrategyNone = 1,
        kTfLiteAllocationStrategyMMap = 2,
        kTfLiteAllocationStrategyArena = 3,
        kTfLiteAllocationStrategyMalloc = 4,
        kTfLiteAllocationStrategyNew = 5,
    }
    /// How long something about a tensor stays the same.
    enum TfLiteRunStability {
        kTfLiteRunStabilityUnknown = 0,
        kTfLiteRunStabilityUnstable = 1,
        kTfLiteRunStabilitySingleRun = 2,
        kTfLiteRunStabilityAcrossRuns = 3,
    }
    /// When something about a tensor becomes known.
    enum TfLiteRunStep {
        kTfLiteRunStepUnknown = 0,
        kTfLiteRunStepInit = 1,
        kTfLiteRunStepPrepare = 2,
        kTfLiteRunStepEval = 3,
    }
    /// Flags of `TfLiteInterpreterSetCustomAllocationForTensor`.
    enum TfLiteCustomAllocationFlags {
        kTfLiteCustomAllocationFlagsNone = 0,
        kTfLiteCustomAllocationFlagsSkipAlignCheck = 1,
    }
    /// Flags of `TfLiteOperatorSetInplaceOperator`.
    enum TfLiteInPlaceOp {
        kTfLiteInplaceOpNone = 0,
        kTfLiteInplaceOpDataUnmodified = 1,
        kTfLiteInplaceInputCanBeSharedWithCorrespondingOutput = 2,
        kTfLiteInplaceOpInput0Shared = 4,
        kTfLiteInplaceOpInput1Shared = 8,
        kTfLiteInplaceOpInput2Shared = 16,
    }
    /// What a delegate can do, and what it needs.
    enum TfLiteDelegateFlags {
        kTfLiteDelegateFlagsNone = 0,
        kTfLiteDelegateFlagsAllowDynamicTensors = 1,
        kTfLiteDelegateFlagsRequirePropagatedShapes = 2,
        kTfLiteDelegateFlagsPerOperatorProfiling = 4,
        kTfLiteDelegateFlagsHintFullyDelegatedToSingleDelegate = 8,
    }
    /// The libraries that LiteRT keeps state for. rulite only holds them.
    enum TfLiteExternalContextType {
        kTfLiteEigenContext = 0,
        kTfLiteGemmLowpContext = 1,
        kTfLiteEdgeTpuContext = 2,
        kTfLiteCpuBackendContext = 3,
        kTfLiteLiteRtBufferContext = 4,
        kTfLiteMaxExternalContexts = 5,
    }
    /// How a sparse tensor stores one dimension.
    enum TfLiteDimensionType {
        kTfLiteDimDense = 0,
        kTfLiteDimSparseCSR = 1,
    }
    /// Which way data flows.
    enum TfLiteIoType {
        kTfLiteIoTypeUnknown = 0,
        kTfLiteIoTypeInput = 1,
        kTfLiteIoTypeOutput = 2,
    }
    /// What an attribute map describes.
    enum TfLiteAttrMapType {
        kTfLiteAttrMapTypeUnknown = 0,
        kTfLiteAttrMapTypeBuffer = 1,
        kTfLiteAttrMapTypeSync = 2,
    }
    /// The attributes of a buffer.
    enum TfLiteBufferAttrKey {
        kTfLiteBufferAttrKeyUnknown = 0,
        kTfLiteBufferAttrKeyResourceTypeName = 1,
        kTfLiteBufferAttrKeyAlignment = 2,
        kTfLiteBufferAttrKeyPadding = 3,
        kTfLiteBufferAttrKeyOffset = 4,
        kTfLiteBufferAttrKeySize = 5,
        kTfLiteBufferAttrKeyCurrentHostCoherencyState = 6,
        kTfLiteBufferAttrKeyPreferredHostCoherencyState = 7,
        kTfLiteBufferAttrKeyCurrentHostCacheState = 8,
        kTfLiteBufferAttrKeyPreferredHostCacheState = 9,
    }
    /// The attributes of a synchronization object.
    enum TfLiteSynchronizationAttrKey {
        kTfLiteSynchronizationAttrKeyUnknown = 0,
        kTfLiteSynchronizationAttrKeyObjectTypeName = 1,
    }
    /// Whether a window may hang over the input's edges.
    enum TfLitePadding {
        kTfLitePaddingUnknown = 0,
        kTfLitePaddingSame = 1,
        kTfLitePaddingValid = 2,
    }
    /// Whether `MIRROR_PAD` skips the edge element or repeats it.
    enum TfLiteMirrorPaddingMode {
        kTfLiteMirrorPaddingUnknown = 0,
        kTfLiteMirrorPaddingReflect = 1,
        kTfLiteMirrorPaddingSymmetric = 2,
    }
    /// A function that an operator applies to its result.
    enum TfLiteFusedActivation {
        kTfLiteActNone = 0,
        kTfLiteActRelu = 1,
        kTfLiteActReluN1To1 = 2,
        kTfLiteActRelu6 = 3,
        kTfLiteActTanh = 4,
        kTfLiteActSignBit = 5,
        kTfLiteActSigmoid = 6,
    }
    /// The order of `FULLY_CONNECTED`'s weights.
    enum TfLiteFullyConnectedWeightsFormat {
        kTfLiteFullyConnectedWeightsFormatDefault = 0,
        kTfLiteFullyConnectedWeightsFormatShuffled4x16Int8 = 1,
    }
    /// How `LSH_PROJECTION` reports its bits.
    enum TfLiteLSHProjectionType {
        kTfLiteLshProjectionUnknown = 0,
        kTfLiteLshProjectionSparse = 1,
        kTfLiteLshProjectionDense = 2,
    }
    /// Which inputs `LSTM` takes.
    enum TfLiteLSTMKernelType {
        kTfLiteLSTMFullKernel = 0,
        kTfLiteLSTMBasicKernel = 1,
    }
    /// How `EMBEDDING_LOOKUP_SPARSE` combines rows.
    enum TfLiteCombinerType {
        kTfLiteCombinerTypeSum = 0,
        kTfLiteCombinerTypeMean = 1,
        kTfLiteCombinerTypeSqrtn = 2,
    }
    /// The generator behind `STABLEHLO_RNG_BIT_GENERATOR`.
    enum TfLiteRngAlgorithm {
        kTfLiteRngAlgorithmUnknown = 0,
        kTfLiteRngAlgorithmDefault = 1,
        kTfLiteRngAlgorithmPhilox = 2,
        kTfLiteRngAlgorithmThreefry = 3,
    }
    /// What `REDUCE_WINDOW` computes.
    enum TfLiteReduceWindowFunction {
        TfLiteReduceWindowFunctionUnsupported = 0,
        TfLiteReduceWindowFunctionAdd = 1,
        TfLiteReduceWindowFunctionMul = 2,
        TfLiteReduceWindowFunctionMin = 3,
        TfLiteReduceWindowFunctionMax = 4,
        TfLiteReduceWindowFunctionAll = 5,
        TfLiteReduceWindowFunctionAny = 6,
    }
}
