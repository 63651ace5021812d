// rulite's C interface, which is LiteRT's and a few functions that start with `Rulite`. See docs/c.md.
//
// Generated from the Rust source by `cargo xtask codegen`; do not edit.
//
// Given a null pointer or a bad index, a function returns an error status, null, zero or -1. What a `Create` or a
// `Get...Runner` returns belongs to the caller, and has a `Delete` that also accepts null.

#ifndef RULITE_H_
#define RULITE_H_

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// In a kernel or a delegate: reports a condition that does not hold, and returns an error.
#define TF_LITE_OPAQUE_ENSURE(context, condition) \
  do { \
    if (condition) break; \
    TfLiteOpaqueContextReportError(context, "%s:%d: %s does not hold", __FILE__, __LINE__, #condition); \
    return kTfLiteError; \
  } while (0)

// ---- Enums ----------------------------------------------------------------------------------------------------------

// An operator's code in the file format.
typedef enum TfLiteBuiltinOperator {
  kTfLiteBuiltinAdd = 0,
  kTfLiteBuiltinAveragePool2d = 1,
  kTfLiteBuiltinConcatenation = 2,
  kTfLiteBuiltinConv2d = 3,
  kTfLiteBuiltinDepthwiseConv2d = 4,
  kTfLiteBuiltinDepthToSpace = 5,
  kTfLiteBuiltinDequantize = 6,
  kTfLiteBuiltinEmbeddingLookup = 7,
  kTfLiteBuiltinFloor = 8,
  kTfLiteBuiltinFullyConnected = 9,
  kTfLiteBuiltinHashtableLookup = 10,
  kTfLiteBuiltinL2Normalization = 11,
  kTfLiteBuiltinL2Pool2d = 12,
  kTfLiteBuiltinLocalResponseNormalization = 13,
  kTfLiteBuiltinLogistic = 14,
  kTfLiteBuiltinLshProjection = 15,
  kTfLiteBuiltinLstm = 16,
  kTfLiteBuiltinMaxPool2d = 17,
  kTfLiteBuiltinMul = 18,
  kTfLiteBuiltinRelu = 19,
  kTfLiteBuiltinReluN1To1 = 20,
  kTfLiteBuiltinRelu6 = 21,
  kTfLiteBuiltinReshape = 22,
  kTfLiteBuiltinResizeBilinear = 23,
  kTfLiteBuiltinRnn = 24,
  kTfLiteBuiltinSoftmax = 25,
  kTfLiteBuiltinSpaceToDepth = 26,
  kTfLiteBuiltinSvdf = 27,
  kTfLiteBuiltinTanh = 28,
  kTfLiteBuiltinConcatEmbeddings = 29,
  kTfLiteBuiltinSkipGram = 30,
  kTfLiteBuiltinCall = 31,
  kTfLiteBuiltinCustom = 32,
  kTfLiteBuiltinEmbeddingLookupSparse = 33,
  kTfLiteBuiltinPad = 34,
  kTfLiteBuiltinUnidirectionalSequenceRnn = 35,
  kTfLiteBuiltinGather = 36,
  kTfLiteBuiltinBatchToSpaceNd = 37,
  kTfLiteBuiltinSpaceToBatchNd = 38,
  kTfLiteBuiltinTranspose = 39,
  kTfLiteBuiltinMean = 40,
  kTfLiteBuiltinSub = 41,
  kTfLiteBuiltinDiv = 42,
  kTfLiteBuiltinSqueeze = 43,
  kTfLiteBuiltinUnidirectionalSequenceLstm = 44,
  kTfLiteBuiltinStridedSlice = 45,
  kTfLiteBuiltinBidirectionalSequenceRnn = 46,
  kTfLiteBuiltinExp = 47,
  kTfLiteBuiltinTopkV2 = 48,
  kTfLiteBuiltinSplit = 49,
  kTfLiteBuiltinLogSoftmax = 50,
  kTfLiteBuiltinDelegate = 51,
  kTfLiteBuiltinBidirectionalSequenceLstm = 52,
  kTfLiteBuiltinCast = 53,
  kTfLiteBuiltinPrelu = 54,
  kTfLiteBuiltinMaximum = 55,
  kTfLiteBuiltinArgMax = 56,
  kTfLiteBuiltinMinimum = 57,
  kTfLiteBuiltinLess = 58,
  kTfLiteBuiltinNeg = 59,
  kTfLiteBuiltinPadv2 = 60,
  kTfLiteBuiltinGreater = 61,
  kTfLiteBuiltinGreaterEqual = 62,
  kTfLiteBuiltinLessEqual = 63,
  kTfLiteBuiltinSelect = 64,
  kTfLiteBuiltinSlice = 65,
  kTfLiteBuiltinSin = 66,
  kTfLiteBuiltinTransposeConv = 67,
  kTfLiteBuiltinSparseToDense = 68,
  kTfLiteBuiltinTile = 69,
  kTfLiteBuiltinExpandDims = 70,
  kTfLiteBuiltinEqual = 71,
  kTfLiteBuiltinNotEqual = 72,
  kTfLiteBuiltinLog = 73,
  kTfLiteBuiltinSum = 74,
  kTfLiteBuiltinSqrt = 75,
  kTfLiteBuiltinRsqrt = 76,
  kTfLiteBuiltinShape = 77,
  kTfLiteBuiltinPow = 78,
  kTfLiteBuiltinArgMin = 79,
  kTfLiteBuiltinFakeQuant = 80,
  kTfLiteBuiltinReduceProd = 81,
  kTfLiteBuiltinReduceMax = 82,
  kTfLiteBuiltinPack = 83,
  kTfLiteBuiltinLogicalOr = 84,
  kTfLiteBuiltinOneHot = 85,
  kTfLiteBuiltinLogicalAnd = 86,
  kTfLiteBuiltinLogicalNot = 87,
  kTfLiteBuiltinUnpack = 88,
  kTfLiteBuiltinReduceMin = 89,
  kTfLiteBuiltinFloorDiv = 90,
  kTfLiteBuiltinReduceAny = 91,
  kTfLiteBuiltinSquare = 92,
  kTfLiteBuiltinZerosLike = 93,
  kTfLiteBuiltinFill = 94,
  kTfLiteBuiltinFloorMod = 95,
  kTfLiteBuiltinRange = 96,
  kTfLiteBuiltinResizeNearestNeighbor = 97,
  kTfLiteBuiltinLeakyRelu = 98,
  kTfLiteBuiltinSquaredDifference = 99,
  kTfLiteBuiltinMirrorPad = 100,
  kTfLiteBuiltinAbs = 101,
  kTfLiteBuiltinSplitV = 102,
  kTfLiteBuiltinUnique = 103,
  kTfLiteBuiltinCeil = 104,
  kTfLiteBuiltinReverseV2 = 105,
  kTfLiteBuiltinAddN = 106,
  kTfLiteBuiltinGatherNd = 107,
  kTfLiteBuiltinCos = 108,
  kTfLiteBuiltinWhere = 109,
  kTfLiteBuiltinRank = 110,
  kTfLiteBuiltinElu = 111,
  kTfLiteBuiltinReverseSequence = 112,
  kTfLiteBuiltinMatrixDiag = 113,
  kTfLiteBuiltinQuantize = 114,
  kTfLiteBuiltinMatrixSetDiag = 115,
  kTfLiteBuiltinRound = 116,
  kTfLiteBuiltinHardSwish = 117,
  kTfLiteBuiltinIf = 118,
  kTfLiteBuiltinWhile = 119,
  kTfLiteBuiltinNonMaxSuppressionV4 = 120,
  kTfLiteBuiltinNonMaxSuppressionV5 = 121,
  kTfLiteBuiltinScatterNd = 122,
  kTfLiteBuiltinSelectV2 = 123,
  kTfLiteBuiltinDensify = 124,
  kTfLiteBuiltinSegmentSum = 125,
  kTfLiteBuiltinBatchMatmul = 126,
  kTfLiteBuiltinPlaceholderForGreaterOpCodes = 127,
  kTfLiteBuiltinCumsum = 128,
  kTfLiteBuiltinCallOnce = 129,
  kTfLiteBuiltinBroadcastTo = 130,
  kTfLiteBuiltinRfft2d = 131,
  kTfLiteBuiltinConv3d = 132,
  kTfLiteBuiltinImag = 133,
  kTfLiteBuiltinReal = 134,
  kTfLiteBuiltinComplexAbs = 135,
  kTfLiteBuiltinHashtable = 136,
  kTfLiteBuiltinHashtableFind = 137,
  kTfLiteBuiltinHashtableImport = 138,
  kTfLiteBuiltinHashtableSize = 139,
  kTfLiteBuiltinReduceAll = 140,
  kTfLiteBuiltinConv3dTranspose = 141,
  kTfLiteBuiltinVarHandle = 142,
  kTfLiteBuiltinReadVariable = 143,
  kTfLiteBuiltinAssignVariable = 144,
  kTfLiteBuiltinBroadcastArgs = 145,
  kTfLiteBuiltinRandomStandardNormal = 146,
  kTfLiteBuiltinBucketize = 147,
  kTfLiteBuiltinRandomUniform = 148,
  kTfLiteBuiltinMultinomial = 149,
  kTfLiteBuiltinGelu = 150,
  kTfLiteBuiltinDynamicUpdateSlice = 151,
  kTfLiteBuiltinRelu0To1 = 152,
  kTfLiteBuiltinUnsortedSegmentProd = 153,
  kTfLiteBuiltinUnsortedSegmentMax = 154,
  kTfLiteBuiltinUnsortedSegmentSum = 155,
  kTfLiteBuiltinAtan2 = 156,
  kTfLiteBuiltinUnsortedSegmentMin = 157,
  kTfLiteBuiltinSign = 158,
  kTfLiteBuiltinBitcast = 159,
  kTfLiteBuiltinBitwiseXor = 160,
  kTfLiteBuiltinRightShift = 161,
  kTfLiteBuiltinStablehloLogistic = 162,
  kTfLiteBuiltinStablehloAdd = 163,
  kTfLiteBuiltinStablehloDivide = 164,
  kTfLiteBuiltinStablehloMultiply = 165,
  kTfLiteBuiltinStablehloMaximum = 166,
  kTfLiteBuiltinStablehloReshape = 167,
  kTfLiteBuiltinStablehloClamp = 168,
  kTfLiteBuiltinStablehloConcatenate = 169,
  kTfLiteBuiltinStablehloBroadcastInDim = 170,
  kTfLiteBuiltinStablehloConvolution = 171,
  kTfLiteBuiltinStablehloSlice = 172,
  kTfLiteBuiltinStablehloCustomCall = 173,
  kTfLiteBuiltinStablehloReduce = 174,
  kTfLiteBuiltinStablehloAbs = 175,
  kTfLiteBuiltinStablehloAnd = 176,
  kTfLiteBuiltinStablehloCosine = 177,
  kTfLiteBuiltinStablehloExponential = 178,
  kTfLiteBuiltinStablehloFloor = 179,
  kTfLiteBuiltinStablehloLog = 180,
  kTfLiteBuiltinStablehloMinimum = 181,
  kTfLiteBuiltinStablehloNegate = 182,
  kTfLiteBuiltinStablehloOr = 183,
  kTfLiteBuiltinStablehloPower = 184,
  kTfLiteBuiltinStablehloRemainder = 185,
  kTfLiteBuiltinStablehloRsqrt = 186,
  kTfLiteBuiltinStablehloSelect = 187,
  kTfLiteBuiltinStablehloSubtract = 188,
  kTfLiteBuiltinStablehloTanh = 189,
  kTfLiteBuiltinStablehloScatter = 190,
  kTfLiteBuiltinStablehloCompare = 191,
  kTfLiteBuiltinStablehloConvert = 192,
  kTfLiteBuiltinStablehloDynamicSlice = 193,
  kTfLiteBuiltinStablehloDynamicUpdateSlice = 194,
  kTfLiteBuiltinStablehloPad = 195,
  kTfLiteBuiltinStablehloIota = 196,
  kTfLiteBuiltinStablehloDotGeneral = 197,
  kTfLiteBuiltinStablehloReduceWindow = 198,
  kTfLiteBuiltinStablehloSort = 199,
  kTfLiteBuiltinStablehloWhile = 200,
  kTfLiteBuiltinStablehloGather = 201,
  kTfLiteBuiltinStablehloTranspose = 202,
  kTfLiteBuiltinDilate = 203,
  kTfLiteBuiltinStablehloRngBitGenerator = 204,
  kTfLiteBuiltinReduceWindow = 205,
  kTfLiteBuiltinStablehloComposite = 206,
  kTfLiteBuiltinStablehloShiftLeft = 207,
  kTfLiteBuiltinStablehloCbrt = 208,
  kTfLiteBuiltinStablehloCase = 209,
} TfLiteBuiltinOperator;

// How a call ended.
typedef enum TfLiteStatus {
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
} TfLiteStatus;

// The type of a tensor's elements.
typedef enum TfLiteType {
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
} TfLiteType;

// Which struct a `TfLiteQuantization` points to.
typedef enum TfLiteQuantizationType {
  kTfLiteNoQuantization = 0,
  kTfLiteAffineQuantization = 1,
  kTfLiteBlockwiseQuantization = 2,
  kTfLiteMultiAxisQuantization = 3,
} TfLiteQuantizationType;

// Whose memory holds a tensor. A dynamic tensor owns what `malloc` gave it.
typedef enum TfLiteAllocationType {
  kTfLiteMemNone = 0,
  kTfLiteMmapRo = 1,
  kTfLiteArenaRw = 2,
  kTfLiteArenaRwPersistent = 3,
  kTfLiteDynamic = 4,
  kTfLitePersistentRo = 5,
  kTfLiteCustom = 6,
  kTfLiteVariantObject = 7,
  kTfLiteNonCpu = 8,
} TfLiteAllocationType;

// How a tensor's memory was obtained.
typedef enum TfLiteAllocationStrategy {
  kTfLiteAllocationStrategyUnknown = 0,
  kTfLiteAllocationStrategyNone = 1,
  kTfLiteAllocationStrategyMMap = 2,
  kTfLiteAllocationStrategyArena = 3,
  kTfLiteAllocationStrategyMalloc = 4,
  kTfLiteAllocationStrategyNew = 5,
} TfLiteAllocationStrategy;

// How long something about a tensor stays the same.
typedef enum TfLiteRunStability {
  kTfLiteRunStabilityUnknown = 0,
  kTfLiteRunStabilityUnstable = 1,
  kTfLiteRunStabilitySingleRun = 2,
  kTfLiteRunStabilityAcrossRuns = 3,
} TfLiteRunStability;

// When something about a tensor becomes known.
typedef enum TfLiteRunStep {
  kTfLiteRunStepUnknown = 0,
  kTfLiteRunStepInit = 1,
  kTfLiteRunStepPrepare = 2,
  kTfLiteRunStepEval = 3,
} TfLiteRunStep;

// Flags of `TfLiteInterpreterSetCustomAllocationForTensor`.
typedef enum TfLiteCustomAllocationFlags {
  kTfLiteCustomAllocationFlagsNone = 0,
  kTfLiteCustomAllocationFlagsSkipAlignCheck = 1,
} TfLiteCustomAllocationFlags;

// Flags of `TfLiteOperatorSetInplaceOperator`.
typedef enum TfLiteInPlaceOp {
  kTfLiteInplaceOpNone = 0,
  kTfLiteInplaceOpDataUnmodified = 1,
  kTfLiteInplaceInputCanBeSharedWithCorrespondingOutput = 2,
  kTfLiteInplaceOpInput0Shared = 4,
  kTfLiteInplaceOpInput1Shared = 8,
  kTfLiteInplaceOpInput2Shared = 16,
} TfLiteInPlaceOp;

// What a delegate can do, and what it needs.
typedef enum TfLiteDelegateFlags {
  kTfLiteDelegateFlagsNone = 0,
  kTfLiteDelegateFlagsAllowDynamicTensors = 1,
  kTfLiteDelegateFlagsRequirePropagatedShapes = 2,
  kTfLiteDelegateFlagsPerOperatorProfiling = 4,
  kTfLiteDelegateFlagsHintFullyDelegatedToSingleDelegate = 8,
} TfLiteDelegateFlags;

// The libraries that LiteRT keeps state for. rulite only holds them.
typedef enum TfLiteExternalContextType {
  kTfLiteEigenContext = 0,
  kTfLiteGemmLowpContext = 1,
  kTfLiteEdgeTpuContext = 2,
  kTfLiteCpuBackendContext = 3,
  kTfLiteLiteRtBufferContext = 4,
  kTfLiteMaxExternalContexts = 5,
} TfLiteExternalContextType;

// How a sparse tensor stores one dimension.
typedef enum TfLiteDimensionType {
  kTfLiteDimDense = 0,
  kTfLiteDimSparseCSR = 1,
} TfLiteDimensionType;

// Which way data flows.
typedef enum TfLiteIoType {
  kTfLiteIoTypeUnknown = 0,
  kTfLiteIoTypeInput = 1,
  kTfLiteIoTypeOutput = 2,
} TfLiteIoType;

// What an attribute map describes.
typedef enum TfLiteAttrMapType {
  kTfLiteAttrMapTypeUnknown = 0,
  kTfLiteAttrMapTypeBuffer = 1,
  kTfLiteAttrMapTypeSync = 2,
} TfLiteAttrMapType;

// The attributes of a buffer.
typedef enum TfLiteBufferAttrKey {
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
} TfLiteBufferAttrKey;

// The attributes of a synchronization object.
typedef enum TfLiteSynchronizationAttrKey {
  kTfLiteSynchronizationAttrKeyUnknown = 0,
  kTfLiteSynchronizationAttrKeyObjectTypeName = 1,
} TfLiteSynchronizationAttrKey;

// Whether a window may hang over the input's edges.
typedef enum TfLitePadding {
  kTfLitePaddingUnknown = 0,
  kTfLitePaddingSame = 1,
  kTfLitePaddingValid = 2,
} TfLitePadding;

// Whether `MIRROR_PAD` skips the edge element or repeats it.
typedef enum TfLiteMirrorPaddingMode {
  kTfLiteMirrorPaddingUnknown = 0,
  kTfLiteMirrorPaddingReflect = 1,
  kTfLiteMirrorPaddingSymmetric = 2,
} TfLiteMirrorPaddingMode;

// A function that an operator applies to its result.
typedef enum TfLiteFusedActivation {
  kTfLiteActNone = 0,
  kTfLiteActRelu = 1,
  kTfLiteActReluN1To1 = 2,
  kTfLiteActRelu6 = 3,
  kTfLiteActTanh = 4,
  kTfLiteActSignBit = 5,
  kTfLiteActSigmoid = 6,
} TfLiteFusedActivation;

// The order of `FULLY_CONNECTED`'s weights.
typedef enum TfLiteFullyConnectedWeightsFormat {
  kTfLiteFullyConnectedWeightsFormatDefault = 0,
  kTfLiteFullyConnectedWeightsFormatShuffled4x16Int8 = 1,
} TfLiteFullyConnectedWeightsFormat;

// How `LSH_PROJECTION` reports its bits.
typedef enum TfLiteLSHProjectionType {
  kTfLiteLshProjectionUnknown = 0,
  kTfLiteLshProjectionSparse = 1,
  kTfLiteLshProjectionDense = 2,
} TfLiteLSHProjectionType;

// Which inputs `LSTM` takes.
typedef enum TfLiteLSTMKernelType {
  kTfLiteLSTMFullKernel = 0,
  kTfLiteLSTMBasicKernel = 1,
} TfLiteLSTMKernelType;

// How `EMBEDDING_LOOKUP_SPARSE` combines rows.
typedef enum TfLiteCombinerType {
  kTfLiteCombinerTypeSum = 0,
  kTfLiteCombinerTypeMean = 1,
  kTfLiteCombinerTypeSqrtn = 2,
} TfLiteCombinerType;

// The generator behind `STABLEHLO_RNG_BIT_GENERATOR`.
typedef enum TfLiteRngAlgorithm {
  kTfLiteRngAlgorithmUnknown = 0,
  kTfLiteRngAlgorithmDefault = 1,
  kTfLiteRngAlgorithmPhilox = 2,
  kTfLiteRngAlgorithmThreefry = 3,
} TfLiteRngAlgorithm;

// What `REDUCE_WINDOW` computes.
typedef enum TfLiteReduceWindowFunction {
  TfLiteReduceWindowFunctionUnsupported = 0,
  TfLiteReduceWindowFunctionAdd = 1,
  TfLiteReduceWindowFunctionMul = 2,
  TfLiteReduceWindowFunctionMin = 3,
  TfLiteReduceWindowFunctionMax = 4,
  TfLiteReduceWindowFunctionAll = 5,
  TfLiteReduceWindowFunctionAny = 6,
} TfLiteReduceWindowFunction;

// ---- Structs --------------------------------------------------------------------------------------------------------

typedef struct TfLiteAddParams TfLiteAddParams;
typedef struct TfLiteAffineQuantization TfLiteAffineQuantization;
typedef struct TfLiteAllocator TfLiteAllocator;
typedef struct TfLiteArgMaxParams TfLiteArgMaxParams;
typedef struct TfLiteArgMinParams TfLiteArgMinParams;
typedef struct TfLiteAsyncKernel TfLiteAsyncKernel;
typedef struct TfLiteAsyncSignatureRunner TfLiteAsyncSignatureRunner;
typedef struct TfLiteAttributeMap TfLiteAttributeMap;
typedef struct TfLiteBFloat16 TfLiteBFloat16;
typedef struct TfLiteBackendBuffer TfLiteBackendBuffer;
typedef struct TfLiteBatchMatMulParams TfLiteBatchMatMulParams;
typedef struct TfLiteBidirectionalSequenceLSTMParams TfLiteBidirectionalSequenceLSTMParams;
typedef struct TfLiteBidirectionalSequenceRNNParams TfLiteBidirectionalSequenceRNNParams;
typedef struct TfLiteBlockwiseQuantization TfLiteBlockwiseQuantization;
typedef struct TfLiteBucketizeParams TfLiteBucketizeParams;
typedef struct TfLiteCallOnceParams TfLiteCallOnceParams;
typedef struct TfLiteCastParams TfLiteCastParams;
typedef struct TfLiteComplex128 TfLiteComplex128;
typedef struct TfLiteComplex64 TfLiteComplex64;
typedef struct TfLiteConcatenationParams TfLiteConcatenationParams;
typedef struct TfLiteContext TfLiteContext;
typedef struct TfLiteConv3DParams TfLiteConv3DParams;
typedef struct TfLiteConvParams TfLiteConvParams;
typedef struct TfLiteCumsumParams TfLiteCumsumParams;
typedef struct TfLiteCustomAllocation TfLiteCustomAllocation;
typedef struct TfLiteDelegate TfLiteDelegate;
typedef struct TfLiteDelegateParams TfLiteDelegateParams;
typedef struct TfLiteDepthToSpaceParams TfLiteDepthToSpaceParams;
typedef struct TfLiteDepthwiseConvParams TfLiteDepthwiseConvParams;
typedef struct TfLiteDimensionMetadata TfLiteDimensionMetadata;
typedef struct TfLiteDivParams TfLiteDivParams;
typedef struct TfLiteEmbeddingLookupSparseParams TfLiteEmbeddingLookupSparseParams;
typedef struct TfLiteEvalTensor TfLiteEvalTensor;
typedef struct TfLiteExecutionTask TfLiteExecutionTask;
typedef struct TfLiteExternalContext TfLiteExternalContext;
typedef struct TfLiteExternalDelegateOptions TfLiteExternalDelegateOptions;
typedef struct TfLiteFakeQuantParams TfLiteFakeQuantParams;
typedef struct TfLiteFloat16 TfLiteFloat16;
typedef struct TfLiteFloatArray TfLiteFloatArray;
typedef struct TfLiteFullyConnectedParams TfLiteFullyConnectedParams;
typedef struct TfLiteGatherParams TfLiteGatherParams;
typedef struct TfLiteGeluParams TfLiteGeluParams;
typedef struct TfLiteHashtableParams TfLiteHashtableParams;
typedef struct TfLiteIfParams TfLiteIfParams;
typedef struct TfLiteIntArray TfLiteIntArray;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteL2NormParams TfLiteL2NormParams;
typedef struct TfLiteLSHProjectionParams TfLiteLSHProjectionParams;
typedef struct TfLiteLSTMParams TfLiteLSTMParams;
typedef struct TfLiteLeakyReluParams TfLiteLeakyReluParams;
typedef struct TfLiteLocalResponseNormParams TfLiteLocalResponseNormParams;
typedef struct TfLiteMirrorPaddingParams TfLiteMirrorPaddingParams;
typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteMulParams TfLiteMulParams;
typedef struct TfLiteMultiAxisQuantization TfLiteMultiAxisQuantization;
typedef struct TfLiteNode TfLiteNode;
typedef struct TfLiteOneHotParams TfLiteOneHotParams;
typedef struct TfLiteOpaqueContext TfLiteOpaqueContext;
typedef struct TfLiteOpaqueDelegateBuilder TfLiteOpaqueDelegateBuilder;
typedef struct TfLiteOpaqueDelegateParams TfLiteOpaqueDelegateParams;
typedef struct TfLiteOpaqueNode TfLiteOpaqueNode;
typedef struct TfLiteOpaqueTensor TfLiteOpaqueTensor;
typedef struct TfLiteOpaqueTensorBuilder TfLiteOpaqueTensorBuilder;
typedef struct TfLiteOperator TfLiteOperator;
typedef struct TfLitePackParams TfLitePackParams;
typedef struct TfLitePaddingValues TfLitePaddingValues;
typedef struct TfLitePoolComputed TfLitePoolComputed;
typedef struct TfLitePoolParams TfLitePoolParams;
typedef union TfLitePtrUnion TfLitePtrUnion;
typedef struct TfLiteQuantization TfLiteQuantization;
typedef struct TfLiteQuantizationParams TfLiteQuantizationParams;
typedef struct TfLiteRNNParams TfLiteRNNParams;
typedef struct TfLiteRandomParams TfLiteRandomParams;
typedef struct TfLiteReduceWindowParams TfLiteReduceWindowParams;
typedef struct TfLiteReducerParams TfLiteReducerParams;
typedef struct TfLiteRegistration TfLiteRegistration;
typedef struct TfLiteRegistration_V1 TfLiteRegistration_V1;
typedef struct TfLiteRegistration_V2 TfLiteRegistration_V2;
typedef struct TfLiteRegistration_V3 TfLiteRegistration_V3;
typedef struct TfLiteReshapeParams TfLiteReshapeParams;
typedef struct TfLiteResizeBilinearParams TfLiteResizeBilinearParams;
typedef struct TfLiteResizeNearestNeighborParams TfLiteResizeNearestNeighborParams;
typedef struct TfLiteReverseSequenceParams TfLiteReverseSequenceParams;
typedef struct TfLiteSVDFParams TfLiteSVDFParams;
typedef struct TfLiteSequenceRNNParams TfLiteSequenceRNNParams;
typedef struct TfLiteShapeParams TfLiteShapeParams;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;
typedef struct TfLiteSkipGramParams TfLiteSkipGramParams;
typedef struct TfLiteSoftmaxParams TfLiteSoftmaxParams;
typedef struct TfLiteSpaceToDepthParams TfLiteSpaceToDepthParams;
typedef struct TfLiteSparseToDenseParams TfLiteSparseToDenseParams;
typedef struct TfLiteSparsity TfLiteSparsity;
typedef struct TfLiteSplitParams TfLiteSplitParams;
typedef struct TfLiteSplitVParams TfLiteSplitVParams;
typedef struct TfLiteSqueezeParams TfLiteSqueezeParams;
typedef struct TfLiteStablehloCaseParams TfLiteStablehloCaseParams;
typedef struct TfLiteStablehloCompositeParams TfLiteStablehloCompositeParams;
typedef struct TfLiteStablehloGatherParams TfLiteStablehloGatherParams;
typedef struct TfLiteStablehloPadParams TfLiteStablehloPadParams;
typedef struct TfLiteStablehloReduceWindowParams TfLiteStablehloReduceWindowParams;
typedef struct TfLiteStablehloRngBitGeneratorParams TfLiteStablehloRngBitGeneratorParams;
typedef struct TfLiteStablehloScatterParams TfLiteStablehloScatterParams;
typedef struct TfLiteStridedSliceParams TfLiteStridedSliceParams;
typedef struct TfLiteSubParams TfLiteSubParams;
typedef struct TfLiteSynchronization TfLiteSynchronization;
typedef struct TfLiteTelemetryProfilerStruct TfLiteTelemetryProfilerStruct;
typedef struct TfLiteTensor TfLiteTensor;
typedef struct TfLiteTransposeConvParams TfLiteTransposeConvParams;
typedef struct TfLiteUnidirectionalSequenceLSTMParams TfLiteUnidirectionalSequenceLSTMParams;
typedef struct TfLiteUniqueParams TfLiteUniqueParams;
typedef struct TfLiteUnpackParams TfLiteUnpackParams;
typedef struct TfLiteVarHandleParams TfLiteVarHandleParams;
typedef struct TfLiteWhileParams TfLiteWhileParams;
typedef struct TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptions;
typedef struct TfLiteXNNPackDelegateWeightsCache TfLiteXNNPackDelegateWeightsCache;

// A delegate's number for a buffer on its side.
typedef int TfLiteBufferHandle;

// No buffer.
enum { kTfLiteNullBufferHandle = -1 };

// In a node's inputs, one that is left out.
enum { kTfLiteOptionalTensor = -1 };

typedef TfLiteDelegate TfLiteOpaqueDelegate;

typedef TfLiteConv3DParams TfLiteConv3DTransposeParams;

struct TfLiteIntArray {
  int size;
  int data[];
};

struct TfLiteFloatArray {
  int size;
  float data[];
};

struct TfLiteComplex64 {
  float re;
  float im;
};

struct TfLiteComplex128 {
  double re;
  double im;
};

struct TfLiteFloat16 {
  uint16_t data;
};

struct TfLiteBFloat16 {
  uint16_t data;
};

// The address of a tensor's elements, as each type.
union TfLitePtrUnion {
  int32_t *i32;
  uint32_t *u32;
  int64_t *i64;
  uint64_t *u64;
  float *f;
  TfLiteFloat16 *f16;
  TfLiteBFloat16 *bf16;
  double *f64;
  char *raw;
  const char *raw_const;
  uint8_t *uint8;
  bool *b;
  int16_t *i16;
  uint16_t *ui16;
  TfLiteComplex64 *c64;
  TfLiteComplex128 *c128;
  int8_t *int8;
  void *data;
};

// `real = scale * (quantized - zero_point)`. Both are zero unless all elements share them.
struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
};

// A tensor frees `params`, and the arrays in it.
struct TfLiteQuantization {
  TfLiteQuantizationType type;
  void *params;
};

// One scale and zero point, or one for each index along a dimension.
struct TfLiteAffineQuantization {
  TfLiteFloatArray *scale;
  TfLiteIntArray *zero_point;
  int32_t quantized_dimension;
};

// The scales and zero points are the tensors with these indices.
struct TfLiteBlockwiseQuantization {
  int32_t scale;
  int32_t zero_point;
  int32_t blocksize;
  int32_t quantized_dimension;
};

// The scales and zero points are the tensors with these indices.
struct TfLiteMultiAxisQuantization {
  int32_t scales;
  int32_t zero_points;
  int32_t blocksize;
  TfLiteIntArray *quantized_dimensions;
};

struct TfLiteDimensionMetadata {
  TfLiteDimensionType format;
  int dense_size;
  TfLiteIntArray *array_segments;
  TfLiteIntArray *array_indices;
};

// rulite's own tensors have none: sparse constants appear dense.
struct TfLiteSparsity {
  TfLiteIntArray *traversal_order;
  TfLiteIntArray *block_map;
  TfLiteDimensionMetadata *dim_metadata;
  int dim_metadata_size;
};

// For the memory of a caller's own dynamic tensors. It is used if it has `allocate` and `deallocate`.
struct TfLiteAllocator {
  void *data;
  void *(*allocate)(void *data, size_t bytes, size_t alignment);
  void *(*reallocate)(void *data, void *ptr, size_t old_bytes, size_t new_bytes, size_t alignment);
  void (*deallocate)(void *data, void *ptr, size_t bytes, size_t alignment);
};

// It stays at one address for as long as its interpreter lives. `data` is null or has `bytes` bytes.
struct TfLiteTensor {
  TfLiteType type;
  TfLitePtrUnion data;
  TfLiteIntArray *dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  const void *allocation;
  const char *name;
  TfLiteDelegate *delegate;
  TfLiteBufferHandle buffer_handle;
  bool data_is_stale;
  bool is_variable;
  TfLiteQuantization quantization;
  TfLiteSparsity *sparsity;
  TfLiteIntArray *dims_signature;
};

// A caller's memory for a tensor.
struct TfLiteCustomAllocation {
  void *data;
  size_t bytes;
};

// What makes a delegate. `Prepare` is called for each subgraph, and claims nodes there.
struct TfLiteOpaqueDelegateBuilder {
  void *data;
  TfLiteStatus (*Prepare)(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data);
  TfLiteStatus (*CopyFromBufferHandle)(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data,
      TfLiteBufferHandle buffer_handle, TfLiteOpaqueTensor *tensor);
  TfLiteStatus (*CopyToBufferHandle)(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data,
      TfLiteBufferHandle buffer_handle, TfLiteOpaqueTensor *tensor);
  void (*FreeBufferHandle)(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data,
      TfLiteBufferHandle *handle);
  int64_t flags;
};

// A classic delegate has a `Prepare`. An opaque one has an `opaque_delegate_builder` instead.
struct TfLiteDelegate {
  void *data_;
  TfLiteStatus (*Prepare)(TfLiteContext *context, TfLiteDelegate *delegate);
  TfLiteStatus (*CopyFromBufferHandle)(TfLiteContext *context, TfLiteDelegate *delegate,
      TfLiteBufferHandle buffer_handle, TfLiteTensor *tensor);
  TfLiteStatus (*CopyToBufferHandle)(TfLiteContext *context, TfLiteDelegate *delegate, TfLiteBufferHandle buffer_handle,
      TfLiteTensor *tensor);
  void (*FreeBufferHandle)(TfLiteContext *context, TfLiteDelegate *delegate, TfLiteBufferHandle *handle);
  int64_t flags;
  TfLiteOpaqueDelegateBuilder *opaque_delegate_builder;
};

// What a delegate kernel's `init` gets as its buffer.
struct TfLiteOpaqueDelegateParams {
  TfLiteOpaqueDelegate *delegate;
  void *delegate_data;
  TfLiteIntArray *nodes_to_replace;
  TfLiteIntArray *input_tensors;
  TfLiteIntArray *output_tensors;
};

// A plug-in's path and options. The strings stay the caller's.
struct TfLiteExternalDelegateOptions {
  const char *lib_path;
  int count;
  const char *keys[256];
  const char *values[256];
  TfLiteStatus (*insert)(TfLiteExternalDelegateOptions *options, const char *key, const char *value);
};

// Only `num_threads` has an effect. LiteRT's headers have given this struct many sizes, so rulite touches no more than
// the fields up to `weights_cache`.
struct TfLiteXNNPackDelegateOptions {
  int32_t num_threads;
  uint32_t runtime_flags;
  uint32_t flags;
  TfLiteXNNPackDelegateWeightsCache *weights_cache;
  bool handle_variable_ops;
  const char *weight_cache_file_path;
  int weight_cache_file_descriptor;
  void *weight_cache_provider;
  bool weight_cache_lock_memory;
};

// The start of a library's state, which an interpreter holds for it.
struct TfLiteExternalContext {
  TfLiteExternalContextType type;
  TfLiteStatus (*Refresh)(TfLiteContext *context);
};

// A `TfLiteNode *` and a `TfLiteOpaqueNode *` can be cast to each other.
struct TfLiteNode {
  TfLiteIntArray *inputs;
  TfLiteIntArray *outputs;
  TfLiteIntArray *intermediates;
  TfLiteIntArray *temporaries;
  void *user_data;
  void *builtin_data;
  const void *custom_initial_data;
  int custom_initial_data_size;
  TfLiteDelegate *delegate;
  bool might_have_side_effect;
};

// What a classic delegate kernel's `init` gets as its buffer.
struct TfLiteDelegateParams {
  TfLiteDelegate *delegate;
  TfLiteIntArray *nodes_to_replace;
  TfLiteIntArray *input_tensors;
  TfLiteIntArray *output_tensors;
};

// A kernel. If it has a `registration_external`, that one's callbacks are used.
struct TfLiteRegistration {
  void *(*init)(TfLiteContext *context, const char *buffer, size_t length);
  void (*free)(TfLiteContext *context, void *buffer);
  TfLiteStatus (*prepare)(TfLiteContext *context, TfLiteNode *node);
  TfLiteStatus (*invoke)(TfLiteContext *context, TfLiteNode *node);
  const char *(*profiling_string)(const TfLiteContext *context, const TfLiteNode *node);
  int32_t builtin_code;
  const char *custom_name;
  int version;
  TfLiteOperator *registration_external;
  TfLiteAsyncKernel *(*async_kernel)(TfLiteContext *context, TfLiteNode *node);
  uint64_t inplace_operator;
};

// The start of a `TfLiteRegistration`, as older headers have it.
struct TfLiteRegistration_V1 {
  void *(*init)(TfLiteContext *context, const char *buffer, size_t length);
  void (*free)(TfLiteContext *context, void *buffer);
  TfLiteStatus (*prepare)(TfLiteContext *context, TfLiteNode *node);
  TfLiteStatus (*invoke)(TfLiteContext *context, TfLiteNode *node);
  const char *(*profiling_string)(const TfLiteContext *context, const TfLiteNode *node);
  int32_t builtin_code;
  const char *custom_name;
  int version;
};

// The start of a `TfLiteRegistration`, as older headers have it.
struct TfLiteRegistration_V2 {
  void *(*init)(TfLiteContext *context, const char *buffer, size_t length);
  void (*free)(TfLiteContext *context, void *buffer);
  TfLiteStatus (*prepare)(TfLiteContext *context, TfLiteNode *node);
  TfLiteStatus (*invoke)(TfLiteContext *context, TfLiteNode *node);
  const char *(*profiling_string)(const TfLiteContext *context, const TfLiteNode *node);
  int32_t builtin_code;
  const char *custom_name;
  int version;
  TfLiteOperator *registration_external;
};

// The start of a `TfLiteRegistration`, as older headers have it.
struct TfLiteRegistration_V3 {
  void *(*init)(TfLiteContext *context, const char *buffer, size_t length);
  void (*free)(TfLiteContext *context, void *buffer);
  TfLiteStatus (*prepare)(TfLiteContext *context, TfLiteNode *node);
  TfLiteStatus (*invoke)(TfLiteContext *context, TfLiteNode *node);
  const char *(*profiling_string)(const TfLiteContext *context, const TfLiteNode *node);
  int32_t builtin_code;
  const char *custom_name;
  int version;
  TfLiteOperator *registration_external;
  TfLiteAsyncKernel *(*async_kernel)(TfLiteContext *context, TfLiteNode *node);
};

// One subgraph. A `TfLiteContext *` and a `TfLiteOpaqueContext *` can be cast to each other. The functions for
// microcontrollers are null, as in LiteRT.
struct TfLiteContext {
  size_t tensors_size;
  TfLiteStatus (*GetExecutionPlan)(TfLiteContext *context, TfLiteIntArray **execution_plan);
  TfLiteTensor *tensors;
  void *impl_;
  TfLiteStatus (*ResizeTensor)(TfLiteContext *context, TfLiteTensor *tensor, TfLiteIntArray *new_size);
  void (*ReportError)(TfLiteContext *context, const char *format, ...);
  TfLiteStatus (*AddTensors)(TfLiteContext *context, int count, int *first_new_index);
  TfLiteStatus (*GetNodeAndRegistration)(TfLiteContext *context, int node_index, TfLiteNode **node,
      TfLiteRegistration **registration);
  TfLiteStatus (*ReplaceNodeSubsetsWithDelegateKernels)(TfLiteContext *context, TfLiteRegistration registration,
      const TfLiteIntArray *nodes_to_replace, TfLiteDelegate *delegate);
  int recommended_num_threads;
  TfLiteExternalContext *(*GetExternalContext)(TfLiteContext *context, TfLiteExternalContextType kind);
  void (*SetExternalContext)(TfLiteContext *context, TfLiteExternalContextType kind, TfLiteExternalContext *external);
  bool allow_fp32_relax_to_fp16;
  void *profiler;
  void *(*AllocatePersistentBuffer)(TfLiteContext *context, size_t bytes);
  TfLiteStatus (*AllocateBufferForEval)(TfLiteContext *context, size_t bytes, void **ptr);
  TfLiteStatus (*RequestScratchBufferInArena)(TfLiteContext *context, size_t bytes, int *buffer_idx);
  void *(*GetScratchBuffer)(TfLiteContext *context, int buffer_idx);
  TfLiteStatus (*ResizeTensorExplicit)(TfLiteContext *context, TfLiteTensor *tensor, int dims, const int *shape);
  TfLiteStatus (*PreviewDelegatePartitioning)(TfLiteContext *context, const TfLiteIntArray *nodes_to_replace,
      TfLiteDelegateParams **partitions, int *count);
  TfLiteTensor *(*GetTensor)(const TfLiteContext *context, int tensor_idx);
  TfLiteEvalTensor *(*GetEvalTensor)(const TfLiteContext *context, int tensor_idx);
  TfLiteStatus (*GetModelMetadata)(const TfLiteContext *context, const char *name, const char **ptr, size_t *bytes);
  TfLiteStatus (*AcquireSubgraphContext)(TfLiteContext *context, int subgraph_index, TfLiteContext **acquired);
  TfLiteStatus (*ReleaseSubgraphContext)(TfLiteContext *context, int subgraph_index);
};

struct TfLiteAddParams {
  TfLiteFusedActivation activation;
  bool pot_scale_int16;
};

struct TfLiteArgMaxParams {
  TfLiteType output_type;
};

struct TfLiteArgMinParams {
  TfLiteType output_type;
};

struct TfLiteBatchMatMulParams {
  bool adj_x;
  bool adj_y;
  bool asymmetric_quantize_inputs;
};

struct TfLiteBidirectionalSequenceLSTMParams {
  TfLiteFusedActivation activation;
  float cell_clip;
  float proj_clip;
  bool merge_outputs;
  bool time_major;
  bool asymmetric_quantize_inputs;
};

struct TfLiteBidirectionalSequenceRNNParams {
  bool time_major;
  TfLiteFusedActivation activation;
  bool merge_outputs;
  bool asymmetric_quantize_inputs;
};

struct TfLiteCallOnceParams {
  int init_subgraph_index;
};

struct TfLiteCastParams {
  TfLiteType in_data_type;
  TfLiteType out_data_type;
};

struct TfLiteConcatenationParams {
  int axis;
  TfLiteFusedActivation activation;
};

struct TfLiteConvParams {
  TfLitePadding padding;
  int stride_width;
  int stride_height;
  TfLiteFusedActivation activation;
  int dilation_width_factor;
  int dilation_height_factor;
  TfLiteType quantized_bias_type;
};

struct TfLiteConv3DParams {
  TfLitePadding padding;
  int stride_width;
  int stride_height;
  int stride_depth;
  int dilation_width_factor;
  int dilation_height_factor;
  int dilation_depth_factor;
  TfLiteFusedActivation activation;
};

struct TfLiteCumsumParams {
  bool exclusive;
  bool reverse;
};

struct TfLiteDepthToSpaceParams {
  int block_size;
};

struct TfLiteDepthwiseConvParams {
  TfLitePadding padding;
  int stride_width;
  int stride_height;
  int depth_multiplier;
  TfLiteFusedActivation activation;
  int dilation_width_factor;
  int dilation_height_factor;
};

struct TfLiteDivParams {
  TfLiteFusedActivation activation;
};

struct TfLiteEmbeddingLookupSparseParams {
  TfLiteCombinerType combiner;
};

struct TfLiteFakeQuantParams {
  float min;
  float max;
  int num_bits;
  bool narrow_range;
};

struct TfLiteFullyConnectedParams {
  TfLiteFusedActivation activation;
  TfLiteFullyConnectedWeightsFormat weights_format;
  bool keep_num_dims;
  bool asymmetric_quantize_inputs;
  TfLiteType quantized_bias_type;
};

struct TfLiteGatherParams {
  int axis;
  int batch_dims;
};

struct TfLiteGeluParams {
  bool approximate;
};

struct TfLiteHashtableParams {
  int table_id;
  TfLiteType key_dtype;
  TfLiteType value_dtype;
};

struct TfLiteIfParams {
  int then_subgraph_index;
  int else_subgraph_index;
};

struct TfLiteL2NormParams {
  TfLiteFusedActivation activation;
};

struct TfLiteLeakyReluParams {
  float alpha;
};

struct TfLiteLocalResponseNormParams {
  int radius;
  float bias;
  float alpha;
  float beta;
};

struct TfLiteLSHProjectionParams {
  TfLiteLSHProjectionType type;
};

struct TfLiteLSTMParams {
  TfLiteFusedActivation activation;
  float cell_clip;
  float proj_clip;
  TfLiteLSTMKernelType kernel_type;
  bool asymmetric_quantize_inputs;
};

struct TfLiteMirrorPaddingParams {
  TfLiteMirrorPaddingMode mode;
};

struct TfLiteMulParams {
  TfLiteFusedActivation activation;
};

struct TfLiteOneHotParams {
  int axis;
};

struct TfLitePackParams {
  int values_count;
  int axis;
};

struct TfLiteReducerParams {
  bool keep_dims;
};

struct TfLiteReduceWindowParams {
  TfLiteReduceWindowFunction reduce_function;
};

struct TfLiteResizeBilinearParams {
  bool align_corners;
  bool half_pixel_centers;
};

struct TfLiteResizeNearestNeighborParams {
  bool align_corners;
  bool half_pixel_centers;
};

struct TfLiteReverseSequenceParams {
  int seq_dim;
  int batch_dim;
};

struct TfLiteRNNParams {
  TfLiteFusedActivation activation;
  bool asymmetric_quantize_inputs;
};

struct TfLiteSequenceRNNParams {
  bool time_major;
  TfLiteFusedActivation activation;
  bool asymmetric_quantize_inputs;
};

struct TfLiteShapeParams {
  TfLiteType out_type;
};

struct TfLiteSkipGramParams {
  int ngram_size;
  int max_skip_size;
  bool include_all_ngrams;
};

struct TfLiteSoftmaxParams {
  float beta;
};

struct TfLiteSpaceToDepthParams {
  int block_size;
};

struct TfLiteSparseToDenseParams {
  bool validate_indices;
};

struct TfLiteSplitParams {
  int num_splits;
};

struct TfLiteSplitVParams {
  int num_splits;
};

struct TfLiteStablehloRngBitGeneratorParams {
  TfLiteRngAlgorithm algorithm;
};

struct TfLiteStridedSliceParams {
  int begin_mask;
  int end_mask;
  int ellipsis_mask;
  int new_axis_mask;
  int shrink_axis_mask;
  bool offset;
};

struct TfLiteSubParams {
  TfLiteFusedActivation activation;
  bool pot_scale_int16;
};

struct TfLiteSVDFParams {
  int rank;
  TfLiteFusedActivation activation;
  bool asymmetric_quantize_inputs;
};

struct TfLiteTransposeConvParams {
  TfLitePadding padding;
  int stride_width;
  int stride_height;
  TfLiteFusedActivation activation;
  TfLiteType quantized_bias_type;
};

struct TfLiteUnidirectionalSequenceLSTMParams {
  TfLiteFusedActivation activation;
  float cell_clip;
  float proj_clip;
  bool time_major;
  bool asymmetric_quantize_inputs;
  bool diagonal_recurrent_tensors;
};

struct TfLiteUniqueParams {
  TfLiteType index_out_type;
};

struct TfLiteUnpackParams {
  int num;
  int axis;
};

struct TfLiteWhileParams {
  int cond_subgraph_index;
  int body_subgraph_index;
};

struct TfLitePaddingValues {
  int width;
  int height;
  int width_offset;
  int height_offset;
};

// Room for a pooling kernel's own use.
struct TfLitePoolComputed {
  TfLitePaddingValues padding;
};

struct TfLitePoolParams {
  TfLitePadding padding;
  int stride_width;
  int stride_height;
  int filter_width;
  int filter_height;
  TfLiteFusedActivation activation;
  TfLitePoolComputed computed;
};

struct TfLiteRandomParams {
  int seed;
  int seed2;
};

struct TfLiteReshapeParams {
  int32_t shape[8];
  int num_dimensions;
};

struct TfLiteSqueezeParams {
  int32_t squeeze_dims[8];
  int num_squeeze_dims;
};

struct TfLiteVarHandleParams {
  const char *container;
  const char *shared_name;
};

struct TfLiteBucketizeParams {
  int num_boundaries;
  const float *boundaries;
};

struct TfLiteStablehloScatterParams {
  bool indices_are_sorted;
  int64_t update_window_dims[8];
  int num_update_window_dims;
  int64_t inserted_window_dims[8];
  int num_inserted_window_dims;
  int64_t scatter_dims_to_operand_dims[8];
  int num_scatter_dims_to_operand_dims;
  int64_t index_vector_dim;
  bool unique_indices;
  int update_computation_subgraph_index;
};

struct TfLiteStablehloGatherParams {
  int64_t offset_dims[8];
  int num_offset_dims;
  int64_t collapsed_slice_dims[8];
  int num_collapsed_slice_dims;
  int64_t start_index_map[8];
  int num_start_index_map;
  int64_t index_vector_dim;
  int64_t slice_sizes[8];
  int num_slice_sizes;
  bool indices_are_sorted;
};

struct TfLiteStablehloReduceWindowParams {
  int64_t window_dimensions[8];
  int64_t window_strides[8];
  int64_t base_dilations[8];
  int64_t window_dilations[8];
  int64_t padding[16];
  int body_subgraph_index;
};

struct TfLiteStablehloPadParams {
  int64_t edge_padding_low[8];
  int64_t edge_padding_high[8];
  int64_t interior_padding[8];
};

struct TfLiteStablehloCompositeParams {
  const char *name;
  int32_t subgraph_index;
  int32_t version;
  const uint8_t *attributes;
  size_t attributes_size;
};

struct TfLiteStablehloCaseParams {
  int32_t branch_subgraph_indices[20];
  uint32_t num_branches;
};

// ---- Reporting errors from kernels ----------------------------------------------------------------------------------
//
// Rust cannot define variadic functions, so `variadic.c` does. A Rust library exports only what Rust defines, so each
// is exported as a jump, which leaves the arguments where they are.

// Gives a message, in `printf`'s manner, to the interpreter's error reporter.
void TfLiteOpaqueContextReportError(TfLiteOpaqueContext *context, const char *format, ...);

// The same, in `vprintf`'s manner.
void TfLiteOpaqueContextReportErrorVa(TfLiteOpaqueContext *context, const char *format, va_list args);

// ---- Versions, types and arrays -------------------------------------------------------------------------------------

// The version of LiteRT whose interface this is. Bindings compare it with what they need.
const char *TfLiteVersion(void);

const char *TfLiteExtensionApisVersion(void);

// The version of the file format.
int TfLiteSchemaVersion(void);

// Such as `FLOAT32`.
const char *TfLiteTypeGetName(TfLiteType type);

// What an operator's `init` returns if it fails.
void *TfLiteKernelInitFailed(void);

size_t TfLiteIntArrayGetSizeInBytes(int size);

TfLiteIntArray *TfLiteIntArrayCreate(int size);

TfLiteIntArray *TfLiteIntArrayCopy(const TfLiteIntArray *source);

int TfLiteIntArrayEqual(const TfLiteIntArray *a, const TfLiteIntArray *b);

int TfLiteIntArrayEqualsArray(const TfLiteIntArray *a, int b_size, const int *b);

void TfLiteIntArrayFree(TfLiteIntArray *array);

int TfLiteFloatArrayGetSizeInBytes(int size);

TfLiteFloatArray *TfLiteFloatArrayCopy(const TfLiteFloatArray *source);

TfLiteFloatArray *TfLiteFloatArrayCreate(int size);

void TfLiteFloatArrayFree(TfLiteFloatArray *array);

// ---- Contexts: one subgraph, as operators and delegates see it ------------------------------------------------------

const char *TfLiteOpaqueContextGetName(const TfLiteOpaqueContext *context);

// It counts nodes that delegates have replaced, and those that replaced them.
size_t TfLiteOpaqueContextGetNumNodes(const TfLiteOpaqueContext *context);

size_t TfLiteOpaqueContextGetNumTensors(const TfLiteOpaqueContext *context);

TfLiteOpaqueTensor *TfLiteOpaqueContextGetOpaqueTensor(const TfLiteOpaqueContext *context, int index);

TfLiteStatus TfLiteOpaqueContextGetInputs(const TfLiteOpaqueContext *context, const int **inputs, int *num_inputs);

TfLiteStatus TfLiteOpaqueContextGetOutputs(const TfLiteOpaqueContext *context, const int **outputs, int *num_outputs);

TfLiteStatus TfLiteOpaqueContextGetVariables(const TfLiteOpaqueContext *context, const int **variables,
      int *num_variables);

// Takes over `new_size`, even if it fails.
TfLiteStatus TfLiteOpaqueContextResizeTensor(TfLiteOpaqueContext *context, TfLiteOpaqueTensor *tensor,
      TfLiteIntArray *new_size);

// The nodes in order. The array stays the context's, and lasts until the next call or the end of `Prepare`.
TfLiteStatus TfLiteOpaqueContextGetExecutionPlan(TfLiteOpaqueContext *context, TfLiteIntArray **execution_plan);

// Both stay the context's.
TfLiteStatus TfLiteOpaqueContextGetNodeAndRegistration(TfLiteOpaqueContext *context, int node_index,
      TfLiteOpaqueNode **node, TfLiteOperator **registration);

// Groups the nodes into as few subsets as it can, and has `registration`, which it takes over, run each. `init` is
// called at once, with a `TfLiteOpaqueDelegateParams`. Only a delegate's `Prepare` may call this.
TfLiteStatus TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(TfLiteOpaqueContext *context,
      TfLiteOperator *registration, const TfLiteIntArray *nodes_to_replace, TfLiteOpaqueDelegate *delegate);

TfLiteStatus TfLiteOpaqueContextAcquireSubgraphContext(TfLiteOpaqueContext *context, int subgraph_index,
      TfLiteOpaqueContext **acquired);

TfLiteStatus TfLiteOpaqueContextReleaseSubgraphContext(TfLiteOpaqueContext *context, int subgraph_index);

// Keeps a subgraph from being offered to delegates.
TfLiteStatus TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(TfLiteOpaqueContext *context, int subgraph_index);

// Null unless a classic kernel or delegate has set one.
TfLiteStatus TfLiteOpaqueContextGetExternalContext(TfLiteOpaqueContext *context, void **external_context,
      TfLiteExternalContextType type);

TfLiteStatus TfLiteOpaqueContextGetSizeOfType(TfLiteOpaqueContext *context, TfLiteType type, size_t *bytes);

// Fails, without a report, if the model has no such entry.
TfLiteStatus TfLiteOpaqueContextGetMetadata(TfLiteOpaqueContext *context, const char *name, const char **ptr,
      size_t *bytes);

// Where a custom operator's options are in the model's file, or -1 twice if it has none.
TfLiteStatus TfLiteOpaqueContextGetNodeInitDataMmapInfo(const TfLiteOpaqueContext *context,
      const TfLiteOpaqueNode *node, int *fd, int64_t *offset_in_file, int64_t *size);

// ---- Delegates ------------------------------------------------------------------------------------------------------

// Copies the builder.
TfLiteOpaqueDelegate *TfLiteOpaqueDelegateCreate(const TfLiteOpaqueDelegateBuilder *builder);

void TfLiteOpaqueDelegateDelete(TfLiteOpaqueDelegate *delegate);

// The builder's `data`.
void *TfLiteOpaqueDelegateGetData(const TfLiteOpaqueDelegate *delegate);

// All zero.
TfLiteDelegate TfLiteDelegateCreate(void);

// The fields up to `weights_cache` are zero. The rest, which older headers lack, are not set.
TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void);

// A delegate that claims nothing, and gives rulite's kernels `num_threads` threads if that is positive. The options
// may be null.
TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *options);

void TfLiteXNNPackDelegateDelete(TfLiteDelegate *delegate);

// ---- rulite's own options -------------------------------------------------------------------------------------------
//
// LiteRT has none of these. Past a limit, allocating or running fails with a message that names its function.

// Whether quantized operators round bit for bit as LiteRT's reference kernels do. They do not by default.
void RuliteInterpreterOptionsSetExactArithmetic(TfLiteInterpreterOptions *options, bool exact);

// The most bytes for an interpreter's tensors, without the weights: 16 GiB by default.
void RuliteInterpreterOptionsSetMemoryLimit(TfLiteInterpreterOptions *options, size_t bytes);

// How many times larger than the weights and inputs a step of over 128 MiB may be: 20,000 by default.
void RuliteInterpreterOptionsSetGrowthLimit(TfLiteInterpreterOptions *options, size_t factor);

// The most dimensions of a tensor: 32 by default.
void RuliteInterpreterOptionsSetRankLimit(TfLiteInterpreterOptions *options, size_t rank);

// How deep subgraphs may call one another: 32 by default. Each level takes some of the thread's stack.
void RuliteInterpreterOptionsSetNestingLimit(TfLiteInterpreterOptions *options, size_t depth);

// ---- Delegates from plug-ins ----------------------------------------------------------------------------------------

// The path stays the caller's.
TfLiteExternalDelegateOptions TfLiteExternalDelegateOptionsDefault(const char *lib_path);

// Fails if there are 256 already.
TfLiteStatus TfLiteExternalDelegateOptionsInsert(TfLiteExternalDelegateOptions *options, const char *key,
      const char *value);

// Null on failure, whose reason is then on standard error.
TfLiteDelegate *TfLiteExternalDelegateCreate(const TfLiteExternalDelegateOptions *options);

void TfLiteExternalDelegateDelete(TfLiteDelegate *delegate);

// ---- Interpreters ---------------------------------------------------------------------------------------------------

// Null on failure, also of a delegate. The options may be null.
TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model, const TfLiteInterpreterOptions *optional_options);

// The same, with no builtin operators but those that the options give.
TfLiteInterpreter *TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel *model,
      const TfLiteInterpreterOptions *options);

void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter);

// The interpreter must then be allocated again.
TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *interpreter, int32_t input_index,
      const int *input_dims, int32_t input_dims_size);

// Gives memory to the inputs, the variables and the outputs of static shape. It stays put until the next resize.
TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter);

// Runs the model. Inputs keep their values.
TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter);

// Makes the run in progress end with `kTfLiteCancelled`. Any thread may call it.
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter);

// Any tensor of the main subgraph. Only inputs, outputs, variables and constants have data.
TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index);

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter);

TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter, int32_t input_index);

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter, int32_t input_index);

const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter);

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter);

const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter, int32_t output_index);

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter, int32_t output_index);

const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter);

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter);

TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter, int32_t variable_index);

// Zeroes the main subgraph's variable tensors. Resource variables keep their values.
TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter);

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *interpreter);

const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *interpreter, int32_t signature_index);

// Has runs read or write a tensor in the caller's memory. Allocate tensors afterwards.
TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter *interpreter, int tensor_index,
      const TfLiteCustomAllocation *allocation, int64_t flags);

// After `kTfLiteDelegateError` the interpreter has no delegates, and after `kTfLiteApplicationError` it is as it was.
TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter, TfLiteDelegate *delegate);

// The delegate frees the handle when it is replaced, or when the interpreter is deleted.
TfLiteStatus TfLiteInterpreterSetBufferHandle(TfLiteInterpreter *interpreter, TfLiteTensor *tensor,
      TfLiteBufferHandle buffer_handle, TfLiteOpaqueDelegate *delegate);

TfLiteStatus TfLiteInterpreterGetBufferHandle(TfLiteInterpreter *interpreter, int tensor_index,
      TfLiteBufferHandle *buffer_handle, TfLiteOpaqueDelegate **delegate);

// Lets `TfLiteInterpreterInvoke` leave stale outputs in their delegates' buffers.
void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter *interpreter, bool allow_buffer_handle_output);

// Copies a stale tensor from its delegate's buffer.
TfLiteStatus TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter *interpreter, int tensor_index);

// ---- rulite's linked state ------------------------------------------------------------------------------------------
//
// A link makes an output and an input one buffer, so that each run leaves its result as the next run's input. A cache
// that the model updates with `DYNAMIC_UPDATE_SLICE` is then never copied. LiteRT has neither function.

// By positions among the outputs and the inputs. Tensors must be allocated, and the two must have one type, quantization
// and shape. The buffer is the input's, which can then be neither resized nor moved. Fetch `data` again afterwards.
TfLiteStatus RuliteInterpreterLink(TfLiteInterpreter *interpreter, int32_t output_index, int32_t input_index);

// The same, by names, to an input of `target`: this runner, or another of the same interpreter. Links that have a tensor
// in common share one buffer.
TfLiteStatus RuliteSignatureRunnerLink(TfLiteSignatureRunner *runner, const char *output_name,
      TfLiteSignatureRunner *target, const char *input_name);

// ---- Models ---------------------------------------------------------------------------------------------------------

// Verifies a model and reads it in place: the bytes must outlive it and its interpreters. Null on failure.
TfLiteModel *TfLiteModelCreate(const void *model_data, size_t model_size);

TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *model_data, size_t model_size,
      void (*reporter)(void *user_data, const char *format, va_list args), void *user_data);

// Reads and verifies a file. Changing the file afterwards changes no answer. Null on failure.
TfLiteModel *TfLiteModelCreateFromFile(const char *model_path);

TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *model_path, void (*reporter)(void *user_data,
      const char *format, va_list args), void *user_data);

// rulite's own: maps a file instead of reading it, which starts sooner. The file must not change while the model or an
// interpreter of it is alive. Null on failure.
TfLiteModel *RuliteModelCreateFromMappedFile(const char *model_path);

// Its interpreters go on working.
void TfLiteModelDelete(TfLiteModel *model);

// ---- Nodes ----------------------------------------------------------------------------------------------------------

int TfLiteOpaqueNodeNumberOfInputs(const TfLiteOpaqueNode *node);

// Null if there is none, or it is left out.
const TfLiteOpaqueTensor *TfLiteOpaqueNodeGetInput(const TfLiteOpaqueContext *context, const TfLiteOpaqueNode *node,
      int position);

// -1 if there is none.
int TfLiteOpaqueNodeGetInputTensorIndex(const TfLiteOpaqueNode *node, int position);

TfLiteStatus TfLiteOpaqueNodeInputs(const TfLiteOpaqueNode *node, const int **inputs, int *num_inputs);

int TfLiteOpaqueNodeNumberOfOutputs(const TfLiteOpaqueNode *node);

TfLiteOpaqueTensor *TfLiteOpaqueNodeGetOutput(TfLiteOpaqueContext *context, const TfLiteOpaqueNode *node, int position);

// -1 if there is none.
int TfLiteOpaqueNodeGetOutputTensorIndex(const TfLiteOpaqueNode *node, int position);

TfLiteStatus TfLiteOpaqueNodeOutputs(const TfLiteOpaqueNode *node, const int **outputs, int *num_outputs);

TfLiteStatus TfLiteOpaqueNodeTemporaries(const TfLiteOpaqueNode *node, const int **temporaries, int *num_temporaries);

// These tensors get memory when `prepare` returns.
TfLiteStatus TfLiteOpaqueNodeSetTemporaries(TfLiteOpaqueNode *node, const int *temporaries, int num_temporaries);

// What the operator's `init` returned.
void *TfLiteOpaqueNodeGetUserData(const TfLiteOpaqueNode *node);

// The operator's struct of options, such as `TfLiteConvParams`. Null if it has none.
void *TfLiteOpaqueNodeGetBuiltinData(const TfLiteOpaqueNode *node);

// A custom operator's options.
TfLiteStatus TfLiteOpaqueNodeGetCustomInitialData(const TfLiteOpaqueNode *node, const void **init_data, int *size);

// ---- Tensors, as operators and delegates see them -------------------------------------------------------------------
//
// A `TfLiteOpaqueTensor *` and a `TfLiteTensor *` can be cast to each other.

TfLiteType TfLiteOpaqueTensorType(const TfLiteOpaqueTensor *tensor);

int32_t TfLiteOpaqueTensorNumDims(const TfLiteOpaqueTensor *tensor);

int32_t TfLiteOpaqueTensorDim(const TfLiteOpaqueTensor *tensor, int32_t dim_index);

size_t TfLiteOpaqueTensorByteSize(const TfLiteOpaqueTensor *tensor);

// For a node's inputs and outputs it is valid only during `invoke`, unless they are constants.
void *TfLiteOpaqueTensorData(const TfLiteOpaqueTensor *tensor);

const char *TfLiteOpaqueTensorName(const TfLiteOpaqueTensor *tensor);

TfLiteQuantizationParams TfLiteOpaqueTensorGetQuantizationParams(const TfLiteOpaqueTensor *tensor);

TfLiteQuantization TfLiteOpaqueTensorGetQuantization(const TfLiteOpaqueTensor *tensor);

// 0 if no dimension is free, and -1 for a constant or an added tensor.
TfLiteStatus TfLiteOpaqueTensorGetNumDimsSignature(const TfLiteOpaqueTensor *tensor, int32_t *num_dims);

// -1 if the dimension is free.
TfLiteStatus TfLiteOpaqueTensorGetDimSignature(const TfLiteOpaqueTensor *tensor, int32_t dim_index,
      int32_t *dim_length);

int TfLiteOpaqueTensorIsVariable(const TfLiteOpaqueTensor *tensor);

TfLiteAllocationType TfLiteOpaqueTensorGetAllocationType(const TfLiteOpaqueTensor *tensor);

TfLiteAllocationStrategy TfLiteOpaqueTensorGetAllocationStrategy(const TfLiteOpaqueTensor *tensor);

TfLiteRunStability TfLiteOpaqueTensorGetBufferAddressStability(const TfLiteOpaqueTensor *tensor);

TfLiteRunStability TfLiteOpaqueTensorGetDataStability(const TfLiteOpaqueTensor *tensor);

TfLiteRunStep TfLiteOpaqueTensorGetDataKnownStep(const TfLiteOpaqueTensor *tensor);

TfLiteRunStep TfLiteOpaqueTensorGetShapeKnownStep(const TfLiteOpaqueTensor *tensor);

// Lets a kernel resize it in `invoke`. Call it in `prepare`.
void TfLiteOpaqueTensorSetAllocationTypeToDynamic(TfLiteOpaqueTensor *tensor);

// Marks it as lying in a delegate's memory. It still gets memory on the host.
void TfLiteOpaqueTensorSetNonCpuAllocation(TfLiteOpaqueTensor *tensor);

TfLiteStatus TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueTensor *tensor, const void *input_data,
      size_t input_data_size);

TfLiteStatus TfLiteOpaqueTensorCopyToBuffer(const TfLiteOpaqueTensor *tensor, void *output_data,
      size_t output_data_size);

int TfLiteOpaqueTensorGetStringCount(const TfLiteOpaqueTensor *tensor);

// The bytes are not terminated, and last until the tensor is written.
TfLiteStatus TfLiteOpaqueTensorGetString(const TfLiteOpaqueTensor *tensor, int position, const char **str, int *len);

// Makes the tensor a vector of these strings.
TfLiteStatus TfLiteOpaqueTensorWriteStrings(TfLiteOpaqueTensor *tensor, const char *const *str_array, int str_array_len,
      const int *str_n_len);

TfLiteStatus TfLiteOpaqueTensorWriteString(TfLiteOpaqueTensor *tensor, const char *str, int len);

// ---- Operators ------------------------------------------------------------------------------------------------------
//
// Where a callback is set in both forms, only the one with the user's data is called.

// The name is null for a builtin operator. `user_data` stays the caller's.
TfLiteOperator *TfLiteOperatorCreate(TfLiteBuiltinOperator builtin_code, const char *custom_name, int version,
      void *user_data);

void TfLiteOperatorDelete(TfLiteOperator *registration);

TfLiteBuiltinOperator TfLiteOperatorGetBuiltInCode(const TfLiteOperator *registration);

const char *TfLiteOperatorGetCustomName(const TfLiteOperator *registration);

int TfLiteOperatorGetVersion(const TfLiteOperator *registration);

void *TfLiteOperatorGetUserData(const TfLiteOperator *registration);

// Called once for each node, with its options. It returns the node's state.
void TfLiteOperatorSetInit(TfLiteOperator *registration, void *(*init)(TfLiteOpaqueContext *context, const char *buffer,
      size_t length));

TfLiteStatus TfLiteOperatorSetInitWithData(TfLiteOperator *registration, void *(*init)(void *user_data,
      TfLiteOpaqueContext *context, const char *buffer, size_t length));

// Called once for each state that is not null.
void TfLiteOperatorSetFree(TfLiteOperator *registration, void (*free)(TfLiteOpaqueContext *context, void *data));

TfLiteStatus TfLiteOperatorSetFreeWithData(TfLiteOperator *registration, void (*free)(void *user_data,
      TfLiteOpaqueContext *context, void *data));

// Called any number of times. It resizes the outputs, or makes them dynamic.
void TfLiteOperatorSetPrepare(TfLiteOperator *registration, TfLiteStatus (*prepare)(TfLiteOpaqueContext *context,
      TfLiteOpaqueNode *node));

TfLiteStatus TfLiteOperatorSetPrepareWithData(TfLiteOperator *registration, TfLiteStatus (*prepare)(void *user_data,
      TfLiteOpaqueContext *context, TfLiteOpaqueNode *node));

// Called in each run.
void TfLiteOperatorSetInvoke(TfLiteOperator *registration, TfLiteStatus (*invoke)(TfLiteOpaqueContext *context,
      TfLiteOpaqueNode *node));

TfLiteStatus TfLiteOperatorSetInvokeWithData(TfLiteOperator *registration, TfLiteStatus (*invoke)(void *user_data,
      TfLiteOpaqueContext *context, TfLiteOpaqueNode *node));

// Called when an asynchronous runner is first asked for. The kernel stays the operator's.
void TfLiteOperatorSetAsyncKernel(TfLiteOperator *registration,
      TfLiteAsyncKernel *(*async_kernel)(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node));

TfLiteStatus TfLiteOperatorSetAsyncKernelWithData(TfLiteOperator *registration,
      TfLiteAsyncKernel *(*async_kernel)(void *user_data, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node));

// A permission that, like LiteRT, rulite never uses.
void TfLiteOperatorSetInplaceOperator(TfLiteOperator *registration, uint64_t inplace_operator);

// ---- Options of an interpreter --------------------------------------------------------------------------------------

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void);

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *from);

// Interpreters that were made with them go on working.
void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options);

// The default, like any number below 1, means one thread.
void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t num_threads);

// The delegate stays the caller's, and must outlive the interpreters.
void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options, TfLiteOpaqueDelegate *delegate);

// Without a reporter, messages go to standard error.
void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options, void (*reporter)(void *user_data,
      const char *format, va_list args), void *user_data);

// Allows `TfLiteInterpreterCancel` and `TfLiteSignatureRunnerCancel`.
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options, bool enable);

// If `TfLiteInterpreterInvoke` fails, it removes all delegates, runs again, and returns `kTfLiteDelegateError` with
// valid outputs.
void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions *options, bool enable);

// Has no effect, as in LiteRT where there is no NNAPI.
void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable);

// Reports that rulite has no telemetry. The profiler is never called.
void TfLiteInterpreterOptionsSetTelemetryProfiler(TfLiteInterpreterOptions *options,
      TfLiteTelemetryProfilerStruct *profiler);

// ---- Sizing, copying and freeing tensors ----------------------------------------------------------------------------
//
// Freeing, resetting and copying to a tensor are for those that the caller has made.

// Gives a dynamic tensor, such as one of strings, this many bytes. Others are left alone.
TfLiteStatus TfLiteTensorRealloc(size_t num_bytes, TfLiteTensor *tensor);

TfLiteStatus TfLiteTensorResizeMaybeCopy(size_t num_bytes, TfLiteTensor *tensor, bool preserve_data);

TfLiteStatus TfLiteTensorReallocWithAllocator(size_t num_bytes, TfLiteTensor *tensor, TfLiteAllocator *allocator);

// The allocator may be null. An interpreter's tensors take no other.
TfLiteStatus TfLiteTensorResizeMaybeCopyWithAllocator(size_t num_bytes, TfLiteTensor *tensor, bool preserve_data,
      TfLiteAllocator *allocator);

// Frees the data if it is the tensor's own, and makes it null.
void TfLiteTensorDataFree(TfLiteTensor *tensor);

void TfLiteTensorDataFreeWithAllocator(TfLiteTensor *tensor, TfLiteAllocator *allocator);

// Frees the parameters, and leaves no quantization.
void TfLiteQuantizationFree(TfLiteQuantization *quantization);

void TfLiteSparsityFree(TfLiteSparsity *sparsity);

// Frees all that a tensor points to, but for its name.
void TfLiteTensorFree(TfLiteTensor *tensor);

// Frees the tensor, and gives it these fields. It takes over `dims`.
void TfLiteTensorReset(TfLiteType type, const char *name, TfLiteIntArray *dims, TfLiteQuantizationParams quantization,
      char *buffer, size_t size, TfLiteAllocationType allocation_type, const void *allocation, bool is_variable,
      TfLiteTensor *tensor);

// Copies the type, shape, elements and buffer handle to a tensor of as many bytes. With a null tensor it does nothing,
// and as in LiteRT that is no error.
TfLiteStatus TfLiteTensorCopy(const TfLiteTensor *source, TfLiteTensor *target);

// A tensor that shares nothing with its source but a name, and data that the source does not own.
TfLiteTensor TfLiteTensorClone(TfLiteTensor source);

// ---- Choosing operators ---------------------------------------------------------------------------------------------

// Adds a custom operator, or overrides a builtin one if it has no name, in exactly its version. It stays the caller's.
void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions *options, TfLiteOperator *registration);

// Takes all operators from these callbacks, builtin ones too.
void TfLiteInterpreterOptionsSetOpResolverExternal(TfLiteInterpreterOptions *options,
      const TfLiteOperator *(*find_builtin_op)(void *user_data, int op, int version),
      const TfLiteOperator *(*find_custom_op)(void *user_data, const char *custom_op, int version), void *user_data);

// The same, and what the first pair of callbacks lacks from the second.
void TfLiteInterpreterOptionsSetOpResolverExternalWithFallback(TfLiteInterpreterOptions *options,
      const TfLiteOperator *(*find_builtin_op_external)(void *user_data, int op, int version),
      const TfLiteOperator *(*find_custom_op_external)(void *user_data, const char *custom_op, int version),
      const TfLiteRegistration *(*find_builtin_op)(void *user_data, TfLiteBuiltinOperator op, int version),
      const TfLiteRegistration *(*find_custom_op)(void *user_data, const char *custom_op, int version),
      void *user_data);

// Overrides a builtin operator with a copy of a classic kernel.
void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions *options, TfLiteBuiltinOperator op,
      const TfLiteRegistration *registration, int32_t min_version, int32_t max_version);

// Adds a custom operator with a copy of a classic kernel.
void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions *options, const char *name,
      const TfLiteRegistration *registration, int32_t min_version, int32_t max_version);

// Takes all operators from these callbacks, as classic kernels.
void TfLiteInterpreterOptionsSetOpResolver(TfLiteInterpreterOptions *options,
      const TfLiteRegistration *(*find_builtin_op)(void *user_data, TfLiteBuiltinOperator op, int version),
      const TfLiteRegistration *(*find_custom_op)(void *user_data, const char *custom_op, int version),
      void *user_data);

// The same, for an older header.
void TfLiteInterpreterOptionsSetOpResolverV1(TfLiteInterpreterOptions *options,
      const TfLiteRegistration_V1 *(*find_builtin_op)(void *user_data, TfLiteBuiltinOperator op, int version),
      const TfLiteRegistration_V1 *(*find_custom_op)(void *user_data, const char *custom_op, int version),
      void *user_data);

// The same, for an older header.
void TfLiteInterpreterOptionsSetOpResolverV2(TfLiteInterpreterOptions *options,
      const TfLiteRegistration_V2 *(*find_builtin_op)(void *user_data, TfLiteBuiltinOperator op, int version),
      const TfLiteRegistration_V2 *(*find_custom_op)(void *user_data, const char *custom_op, int version),
      void *user_data);

// The same, for an older header.
void TfLiteInterpreterOptionsSetOpResolverV3(TfLiteInterpreterOptions *options,
      const TfLiteRegistration_V3 *(*find_builtin_op)(void *user_data, TfLiteBuiltinOperator op, int version),
      const TfLiteRegistration_V3 *(*find_custom_op)(void *user_data, const char *custom_op, int version),
      void *user_data);

// ---- Signature runners ----------------------------------------------------------------------------------------------

// A null key means the main subgraph. The runner must not be used after its interpreter is deleted.
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *interpreter,
      const char *signature_key);

// Its tensors and names last as long as the interpreter.
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner);

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner);

// The names are sorted.
const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner, int32_t input_index);

TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *input_name);

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner);

// The names are sorted.
const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner, int32_t output_index);

const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner, const char *output_name);

// Only dimensions that the model leaves free may change.
TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner, const char *input_name,
      const int *input_dims, int32_t input_dims_size);

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner);

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner);

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner);

// ---- Tensors --------------------------------------------------------------------------------------------------------

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor);

// -1 if it has no shape.
int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor);

// -1 if it has no such dimension.
int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t dim_index);

size_t TfLiteTensorByteSize(const TfLiteTensor *tensor);

// Null until tensors are allocated. A dynamic output's is known only after a run, and may move in the next.
void *TfLiteTensorData(const TfLiteTensor *tensor);

const char *TfLiteTensorName(const TfLiteTensor *tensor);

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor);

// The size must be the tensor's.
TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *input_data, size_t input_data_size);

// The size must be the tensor's.
TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *output_data, size_t output_data_size);

// The dimensions with -1 for each that is free, or the plain ones if none is.
const TfLiteIntArray *TfLiteTensorGetDimsSignature(const TfLiteTensor *tensor);

TfLiteAllocationStrategy TfLiteTensorGetAllocationStrategy(const TfLiteTensor *tensor);

TfLiteRunStability TfLiteTensorGetBufferAddressStability(const TfLiteTensor *tensor);

TfLiteRunStability TfLiteTensorGetDataStability(const TfLiteTensor *tensor);

TfLiteRunStep TfLiteTensorGetDataKnownStep(const TfLiteTensor *tensor);

TfLiteRunStep TfLiteTensorGetShapeKnownStep(const TfLiteTensor *tensor);

// ---- Adding tensors -------------------------------------------------------------------------------------------------

TfLiteOpaqueTensorBuilder *TfLiteOpaqueTensorBuilderCreate(void);

void TfLiteOpaqueTensorBuilderDelete(TfLiteOpaqueTensorBuilder *builder);

TfLiteOpaqueTensorBuilder *TfLiteOpaqueTensorBuilderSetType(TfLiteOpaqueTensorBuilder *builder, TfLiteType type);

// Only for a dynamic tensor, which will `free` it.
TfLiteOpaqueTensorBuilder *TfLiteOpaqueTensorBuilderSetData(TfLiteOpaqueTensorBuilder *builder, void *data);

// `kTfLiteDynamic`, `kTfLiteArenaRw` or `kTfLiteArenaRwPersistent`.
TfLiteOpaqueTensorBuilder *TfLiteOpaqueTensorBuilderSetAllocationType(TfLiteOpaqueTensorBuilder *builder,
      TfLiteAllocationType allocation_type);

TfLiteOpaqueTensorBuilder *TfLiteOpaqueTensorBuilderSetQuantizationParams(TfLiteOpaqueTensorBuilder *builder,
      TfLiteQuantizationParams params);

// The tensor will `free` its `params`.
TfLiteOpaqueTensorBuilder *TfLiteOpaqueTensorBuilderSetQuantization(TfLiteOpaqueTensorBuilder *builder,
      TfLiteQuantization quantization);

// One in the arena gets memory once it is resized and made a node's temporary. The index may be null.
TfLiteStatus TfLiteOpaqueContextAddTensor(TfLiteOpaqueContext *context, TfLiteOpaqueTensorBuilder *builder,
      int *new_tensor_index);

// ---- Attributes of buffers and synchronization objects --------------------------------------------------------------
//
// A getter fails if the map is of the other kind, or the key has no value of that type. Strings are not copied.

TfLiteAttributeMap *TfLiteAttributeMapCreate(TfLiteAttrMapType type);

void TfLiteAttributeMapDelete(TfLiteAttributeMap *attrs);

bool TfLiteAttributeMapIsBufferAttributeMap(const TfLiteAttributeMap *attrs);

bool TfLiteAttributeMapIsSyncAttributeMap(const TfLiteAttributeMap *attrs);

void TfLiteAttributeMapCopy(const TfLiteAttributeMap *source, TfLiteAttributeMap *target);

bool TfLiteAttributeMapGetSizeTBufferAttr(const TfLiteAttributeMap *attrs, TfLiteBufferAttrKey key, size_t *val);

bool TfLiteAttributeMapSetSizeTBufferAttr(TfLiteAttributeMap *attrs, TfLiteBufferAttrKey key, size_t val);

bool TfLiteAttributeMapGetStringBufferAttr(const TfLiteAttributeMap *attrs, TfLiteBufferAttrKey key, const char **val);

bool TfLiteAttributeMapSetStringBufferAttr(TfLiteAttributeMap *attrs, TfLiteBufferAttrKey key, const char *val);

bool TfLiteAttributeMapGetBoolBufferAttr(const TfLiteAttributeMap *attrs, TfLiteBufferAttrKey key, bool *val);

bool TfLiteAttributeMapSetBoolBufferAttr(TfLiteAttributeMap *attrs, TfLiteBufferAttrKey key, bool val);

bool TfLiteAttributeMapGetStringSyncAttr(const TfLiteAttributeMap *attrs, TfLiteSynchronizationAttrKey key,
      const char **val);

bool TfLiteAttributeMapSetStringSyncAttr(TfLiteAttributeMap *attrs, TfLiteSynchronizationAttrKey key, const char *val);

bool TfLiteAttributeMapGetIntAttr(const TfLiteAttributeMap *attrs, uint32_t key, int *val);

void TfLiteAttributeMapSetIntAttr(TfLiteAttributeMap *attrs, uint32_t key, int val);

bool TfLiteAttributeMapGetCustomIntAttr(const TfLiteAttributeMap *attrs, const char *key, int *val);

void TfLiteAttributeMapSetCustomIntAttr(TfLiteAttributeMap *attrs, const char *key, int val);

bool TfLiteAttributeMapGetSizeTAttr(const TfLiteAttributeMap *attrs, uint32_t key, size_t *val);

void TfLiteAttributeMapSetSizeTAttr(TfLiteAttributeMap *attrs, uint32_t key, size_t val);

bool TfLiteAttributeMapGetCustomSizeTAttr(const TfLiteAttributeMap *attrs, const char *key, size_t *val);

void TfLiteAttributeMapSetCustomSizeTAttr(TfLiteAttributeMap *attrs, const char *key, size_t val);

bool TfLiteAttributeMapGetStringAttr(const TfLiteAttributeMap *attrs, uint32_t key, const char **val);

void TfLiteAttributeMapSetStringAttr(TfLiteAttributeMap *attrs, uint32_t key, const char *val);

bool TfLiteAttributeMapGetCustomStringAttr(const TfLiteAttributeMap *attrs, const char *key, const char **val);

void TfLiteAttributeMapSetCustomStringAttr(TfLiteAttributeMap *attrs, const char *key, const char *val);

bool TfLiteAttributeMapGetBoolAttr(const TfLiteAttributeMap *attrs, uint32_t key, bool *val);

void TfLiteAttributeMapSetBoolAttr(TfLiteAttributeMap *attrs, uint32_t key, bool val);

bool TfLiteAttributeMapGetCustomBoolAttr(const TfLiteAttributeMap *attrs, const char *key, bool *val);

void TfLiteAttributeMapSetCustomBoolAttr(TfLiteAttributeMap *attrs, const char *key, bool val);

// ---- Buffers and synchronization objects, which only a backend understands ------------------------------------------

// The name of the synchronization type that needs no object.
extern const char kTfLiteSyncTypeNoSyncObj[];

TfLiteBackendBuffer *TfLiteBackendBufferCreate(void);

// What it points to stays the caller's.
void TfLiteBackendBufferDelete(TfLiteBackendBuffer *buffer);

void TfLiteBackendBufferSetPtr(TfLiteBackendBuffer *buffer, void *ptr);

void *TfLiteBackendBufferGetPtr(const TfLiteBackendBuffer *buffer);

TfLiteSynchronization *TfLiteSynchronizationCreate(void);

// What it points to stays the caller's.
void TfLiteSynchronizationDelete(TfLiteSynchronization *sync);

void TfLiteSynchronizationSetPtr(TfLiteSynchronization *sync, void *ptr);

void *TfLiteSynchronizationGetPtr(const TfLiteSynchronization *sync);

// ---- Asynchronous kernels -------------------------------------------------------------------------------------------
//
// An asynchronous runner passes each call on to one of these callbacks, and fails if that is not set.

TfLiteAsyncKernel *TfLiteAsyncKernelCreate(void *kernel_data);

void TfLiteAsyncKernelDelete(TfLiteAsyncKernel *kernel);

void *TfLiteAsyncKernelGetKernelData(const TfLiteAsyncKernel *kernel);

void TfLiteAsyncKernelSetRegisterBuffer(TfLiteAsyncKernel *kernel, TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel,
      TfLiteOpaqueContext *context, TfLiteIoType io_type, const TfLiteBackendBuffer *buffer,
      const TfLiteAttributeMap *attrs, TfLiteBufferHandle handle));

void TfLiteAsyncKernelSetRegisterBufferSlice(TfLiteAsyncKernel *kernel,
      TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteBufferHandle buffer_pool,
      const TfLiteAttributeMap *attrs, TfLiteBufferHandle handle));

void TfLiteAsyncKernelSetUnregisterBuffer(TfLiteAsyncKernel *kernel, TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel,
      TfLiteOpaqueContext *context, TfLiteBufferHandle handle));

void TfLiteAsyncKernelSetSupportedBufferTypes(TfLiteAsyncKernel *kernel,
      void (*callback)(const TfLiteAsyncKernel *kernel, TfLiteIoType io_type, const char *const **types,
      size_t *n_types));

void TfLiteAsyncKernelSetSupportedSynchronizations(TfLiteAsyncKernel *kernel,
      void (*callback)(const TfLiteAsyncKernel *kernel, TfLiteIoType io_type, const char *const **types,
      size_t *n_types));

void TfLiteAsyncKernelSetReconcileRestrictions(TfLiteAsyncKernel *kernel,
      bool (*callback)(const TfLiteAsyncKernel *kernel, const TfLiteOpaqueContext *context,
      const TfLiteOpaqueNode *node, int tensor_index, const TfLiteAttributeMap *user_provided_attributes,
      TfLiteAttributeMap *merged, TfLiteAttributeMap *conflict));

void TfLiteAsyncKernelSetSetAttributes(TfLiteAsyncKernel *kernel, TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel,
      TfLiteOpaqueContext *context, TfLiteOpaqueNode *node, int tensor_index, const TfLiteAttributeMap *attrs));

// No function of the C interface leads to this callback.
void TfLiteAsyncKernelSetSetBufferAttributes(TfLiteAsyncKernel *kernel,
      TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel, const TfLiteBackendBuffer *buffer,
      const TfLiteAttributeMap *attrs));

// No function of the C interface leads to this callback.
void TfLiteAsyncKernelSetGetBufferAttributes(TfLiteAsyncKernel *kernel,
      TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel, const TfLiteBackendBuffer *buffer,
      TfLiteAttributeMap *attrs));

void TfLiteAsyncKernelSetPrepare(TfLiteAsyncKernel *kernel, TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel,
      TfLiteOpaqueContext *context, TfLiteOpaqueNode *node));

void TfLiteAsyncKernelSetEval(TfLiteAsyncKernel *kernel, TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel,
      TfLiteOpaqueContext *context, TfLiteOpaqueNode *node, TfLiteExecutionTask *task));

void TfLiteAsyncKernelSetWait(TfLiteAsyncKernel *kernel, TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel,
      TfLiteOpaqueContext *context, TfLiteExecutionTask *task));

void TfLiteAsyncKernelSetFinish(TfLiteAsyncKernel *kernel, TfLiteStatus (*callback)(TfLiteAsyncKernel *kernel,
      TfLiteOpaqueContext *context, TfLiteExecutionTask *task));

// ---- Asynchronous signature runners ---------------------------------------------------------------------------------

// It works if the signature is one node, a delegate's or an operator's, that has an asynchronous kernel. A null key
// means the main subgraph.
TfLiteAsyncSignatureRunner *TfLiteInterpreterGetAsyncSignatureRunner(const TfLiteInterpreter *interpreter,
      const char *signature_key);

void TfLiteAsyncSignatureRunnerDelete(TfLiteAsyncSignatureRunner *runner);

// Numbers a buffer, and tells the backend.
TfLiteStatus TfLiteAsyncSignatureRunnerRegisterBuffer(TfLiteAsyncSignatureRunner *runner, TfLiteIoType io_type,
      const TfLiteBackendBuffer *buffer, const TfLiteAttributeMap *attrs, TfLiteBufferHandle *handle);

TfLiteStatus TfLiteAsyncSignatureRunnerRegisterBufferSlice(TfLiteAsyncSignatureRunner *runner,
      TfLiteBufferHandle buffer_pool, const TfLiteAttributeMap *attrs, TfLiteBufferHandle *handle);

TfLiteStatus TfLiteAsyncSignatureRunnerUnregisterBuffer(TfLiteAsyncSignatureRunner *runner, TfLiteBufferHandle handle);

TfLiteStatus TfLiteAsyncSignatureRunnerGetSupportedBufferTypes(const TfLiteAsyncSignatureRunner *runner,
      TfLiteIoType io_type, const char *const **types, size_t *num_types);

TfLiteStatus TfLiteAsyncSignatureRunnerGetSupportedSynchronizationTypes(const TfLiteAsyncSignatureRunner *runner,
      TfLiteIoType io_type, const char *const **types, size_t *num_types);

// Whether the backend can meet the wanted attributes. `conflict` may be null.
bool TfLiteAsyncSignatureRunnerReconcileRestrictions(const TfLiteAsyncSignatureRunner *runner, TfLiteIoType io_type,
      const char *name, const TfLiteAttributeMap *wanted, TfLiteAttributeMap *merged, TfLiteAttributeMap *conflict);

bool TfLiteAsyncSignatureRunnerReconcileRestrictionsByIndex(const TfLiteAsyncSignatureRunner *runner, int tensor_index,
      const TfLiteAttributeMap *wanted, TfLiteAttributeMap *merged, TfLiteAttributeMap *conflict);

TfLiteStatus TfLiteAsyncSignatureRunnerSetAttributes(TfLiteAsyncSignatureRunner *runner, TfLiteIoType io_type,
      const char *name, const TfLiteAttributeMap *attrs);

TfLiteStatus TfLiteAsyncSignatureRunnerSetAttributesByIndex(TfLiteAsyncSignatureRunner *runner, int tensor_index,
      const TfLiteAttributeMap *attrs);

// Call it after setting attributes, and before the first run.
TfLiteStatus TfLiteAsyncSignatureRunnerPrepareBackends(TfLiteAsyncSignatureRunner *runner);

TfLiteExecutionTask *TfLiteAsyncSignatureRunnerCreateTask(TfLiteAsyncSignatureRunner *runner);

// Starts a run, and returns at once.
TfLiteStatus TfLiteAsyncSignatureRunnerInvokeAsync(TfLiteAsyncSignatureRunner *runner, TfLiteExecutionTask *task);

// Blocks until the run has ended, and returns its status. Any number of threads may wait.
TfLiteStatus TfLiteAsyncSignatureRunnerWait(TfLiteAsyncSignatureRunner *runner, TfLiteExecutionTask *task);

// Lets the backend end the task, and deletes it.
TfLiteStatus TfLiteAsyncSignatureRunnerFinish(TfLiteAsyncSignatureRunner *runner, TfLiteExecutionTask *task);

size_t TfLiteAsyncSignatureRunnerGetInputCount(const TfLiteAsyncSignatureRunner *runner);

const char *TfLiteAsyncSignatureRunnerGetInputName(const TfLiteAsyncSignatureRunner *runner, int32_t input_index);

const TfLiteOpaqueTensor *TfLiteAsyncSignatureRunnerGetInputTensor(TfLiteAsyncSignatureRunner *runner,
      const char *input_name);

const int *TfLiteAsyncSignatureRunnerInputTensorIndices(const TfLiteAsyncSignatureRunner *runner);

size_t TfLiteAsyncSignatureRunnerGetOutputCount(const TfLiteAsyncSignatureRunner *runner);

const char *TfLiteAsyncSignatureRunnerGetOutputName(const TfLiteAsyncSignatureRunner *runner, int32_t output_index);

const TfLiteOpaqueTensor *TfLiteAsyncSignatureRunnerGetOutputTensor(const TfLiteAsyncSignatureRunner *runner,
      const char *output_name);

const int *TfLiteAsyncSignatureRunnerOutputTensorIndices(const TfLiteAsyncSignatureRunner *runner);

const TfLiteOpaqueTensor *TfLiteAsyncSignatureRunnerGetTensor(const TfLiteAsyncSignatureRunner *runner, int index);

// ---- Tasks: the buffers and the status of one asynchronous run ------------------------------------------------------
//
// Any thread may use a task.

TfLiteStatus TfLiteExecutionTaskSetBuffer(TfLiteExecutionTask *task, TfLiteIoType io_type, const char *name,
      TfLiteBufferHandle handle);

TfLiteStatus TfLiteExecutionTaskSetBufferByIndex(TfLiteExecutionTask *task, int tensor_index,
      TfLiteBufferHandle handle);

TfLiteBufferHandle TfLiteExecutionTaskGetBufferByName(const TfLiteExecutionTask *task, TfLiteIoType io_type,
      const char *name);

TfLiteBufferHandle TfLiteExecutionTaskGetBufferByIndex(const TfLiteExecutionTask *task, int tensor_index);

// It stays the caller's.
TfLiteStatus TfLiteExecutionTaskSetSync(TfLiteExecutionTask *task, TfLiteIoType io_type, const char *name,
      TfLiteSynchronization *sync);

TfLiteStatus TfLiteExecutionTaskSetSyncByIndex(TfLiteExecutionTask *task, int tensor_index,
      TfLiteSynchronization *sync);

TfLiteSynchronization *TfLiteExecutionTaskGetSyncByName(const TfLiteExecutionTask *task, TfLiteIoType io_type,
      const char *name);

TfLiteSynchronization *TfLiteExecutionTaskGetSyncByIndex(const TfLiteExecutionTask *task, int tensor_index);

void *TfLiteExecutionTaskGetDelegateExecutionData(const TfLiteExecutionTask *task, TfLiteAsyncKernel *kernel);

// For the backend's own use.
void TfLiteExecutionTaskSetDelegateExecutionData(TfLiteExecutionTask *task, TfLiteAsyncKernel *kernel, void *data);

TfLiteStatus TfLiteExecutionTaskGetStatus(const TfLiteExecutionTask *task);

void TfLiteExecutionTaskSetStatus(TfLiteExecutionTask *task, TfLiteStatus status);

#ifdef __cplusplus
}
#endif

#endif
