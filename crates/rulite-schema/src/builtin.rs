//! The operators that the format gives a code.

use std::fmt;
use std::ops::RangeInclusive;

macro_rules! builtins {
    ($($code:literal $variant:ident $name:literal $(($versions:expr))?,)*) => {
        /// An operator that the format defines.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Builtin {
            $(#[doc = concat!("`", $name, "`")] $variant = $code,)*
        }

        impl Builtin {
            /// Every operator, in the order of their codes.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The format's name for the operator, such as `CONV_2D`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The versions that LiteRT runs on the CPU, or `None` if it has no kernel for the operator.
            pub const fn versions(self) -> Option<RangeInclusive<u32>> {
                match self {
                    $($(Self::$variant => Some($versions),)?)*
                    _ => None,
                }
            }
        }
    };
}

impl Builtin {
    /// The number that stands for the operator in a file.
    pub const fn code(self) -> i32 {
        self as i32
    }

    /// The operator with this code, if the format defines one.
    pub fn from_code(code: i32) -> Option<Self> {
        Self::ALL.get(usize::try_from(code).ok()?).copied()
    }

    /// The operator with this [name](Self::name), if the format defines one.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|builtin| builtin.name() == name)
    }
}

impl fmt::Display for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

builtins! {
    0 Add "ADD" (1..=6),
    1 AveragePool2d "AVERAGE_POOL_2D" (1..=3),
    2 Concatenation "CONCATENATION" (1..=7),
    3 Conv2d "CONV_2D" (1..=8),
    4 DepthwiseConv2d "DEPTHWISE_CONV_2D" (1..=7),
    5 DepthToSpace "DEPTH_TO_SPACE" (1..=2),
    6 Dequantize "DEQUANTIZE" (1..=10),
    7 EmbeddingLookup "EMBEDDING_LOOKUP" (1..=6),
    8 Floor "FLOOR" (1..=1),
    9 FullyConnected "FULLY_CONNECTED" (1..=17),
    10 HashtableLookup "HASHTABLE_LOOKUP" (1..=1),
    11 L2Normalization "L2_NORMALIZATION" (1..=2),
    12 L2Pool2d "L2_POOL_2D" (1..=1),
    13 LocalResponseNormalization "LOCAL_RESPONSE_NORMALIZATION" (1..=1),
    14 Logistic "LOGISTIC" (1..=3),
    15 LshProjection "LSH_PROJECTION" (1..=1),
    16 Lstm "LSTM" (1..=4),
    17 MaxPool2d "MAX_POOL_2D" (1..=3),
    18 Mul "MUL" (1..=8),
    19 Relu "RELU" (1..=3),
    20 ReluN1To1 "RELU_N1_TO_1" (1..=1),
    21 Relu6 "RELU6" (1..=3),
    22 Reshape "RESHAPE" (1..=1),
    23 ResizeBilinear "RESIZE_BILINEAR" (1..=4),
    24 Rnn "RNN" (1..=3),
    25 Softmax "SOFTMAX" (1..=4),
    26 SpaceToDepth "SPACE_TO_DEPTH" (1..=2),
    27 Svdf "SVDF" (1..=4),
    28 Tanh "TANH" (1..=3),
    29 ConcatEmbeddings "CONCAT_EMBEDDINGS",
    30 SkipGram "SKIP_GRAM" (1..=1),
    31 Call "CALL",
    32 Custom "CUSTOM",
    33 EmbeddingLookupSparse "EMBEDDING_LOOKUP_SPARSE" (1..=1),
    34 Pad "PAD" (1..=6),
    35 UnidirectionalSequenceRnn "UNIDIRECTIONAL_SEQUENCE_RNN" (1..=3),
    36 Gather "GATHER" (1..=8),
    37 BatchToSpaceNd "BATCH_TO_SPACE_ND" (1..=4),
    38 SpaceToBatchNd "SPACE_TO_BATCH_ND" (1..=4),
    39 Transpose "TRANSPOSE" (1..=9),
    40 Mean "MEAN" (1..=3),
    41 Sub "SUB" (1..=5),
    42 Div "DIV" (1..=2),
    43 Squeeze "SQUEEZE" (1..=2),
    44 UnidirectionalSequenceLstm "UNIDIRECTIONAL_SEQUENCE_LSTM" (1..=4),
    45 StridedSlice "STRIDED_SLICE" (1..=8),
    46 BidirectionalSequenceRnn "BIDIRECTIONAL_SEQUENCE_RNN" (1..=3),
    47 Exp "EXP" (1..=2),
    48 TopkV2 "TOPK_V2" (1..=3),
    49 Split "SPLIT" (1..=5),
    50 LogSoftmax "LOG_SOFTMAX" (1..=2),
    51 Delegate "DELEGATE",
    52 BidirectionalSequenceLstm "BIDIRECTIONAL_SEQUENCE_LSTM" (1..=3),
    53 Cast "CAST" (1..=10),
    54 Prelu "PRELU" (1..=1),
    55 Maximum "MAXIMUM" (1..=4),
    56 ArgMax "ARG_MAX" (1..=3),
    57 Minimum "MINIMUM" (1..=4),
    58 Less "LESS" (1..=3),
    59 Neg "NEG" (1..=1),
    60 Padv2 "PADV2" (1..=6),
    61 Greater "GREATER" (1..=3),
    62 GreaterEqual "GREATER_EQUAL" (1..=3),
    63 LessEqual "LESS_EQUAL" (1..=2),
    64 Select "SELECT" (1..=4),
    65 Slice "SLICE" (1..=8),
    66 Sin "SIN" (1..=2),
    67 TransposeConv "TRANSPOSE_CONV" (1..=5),
    68 SparseToDense "SPARSE_TO_DENSE" (1..=3),
    69 Tile "TILE" (1..=3),
    70 ExpandDims "EXPAND_DIMS" (1..=1),
    71 Equal "EQUAL" (1..=5),
    72 NotEqual "NOT_EQUAL" (1..=4),
    73 Log "LOG" (1..=2),
    74 Sum "SUM" (1..=2),
    75 Sqrt "SQRT" (1..=2),
    76 Rsqrt "RSQRT" (1..=3),
    77 Shape "SHAPE" (1..=1),
    78 Pow "POW" (1..=1),
    79 ArgMin "ARG_MIN" (1..=3),
    80 FakeQuant "FAKE_QUANT" (1..=2),
    81 ReduceProd "REDUCE_PROD" (1..=2),
    82 ReduceMax "REDUCE_MAX" (1..=3),
    83 Pack "PACK" (1..=5),
    84 LogicalOr "LOGICAL_OR" (1..=1),
    85 OneHot "ONE_HOT" (1..=1),
    86 LogicalAnd "LOGICAL_AND" (1..=1),
    87 LogicalNot "LOGICAL_NOT" (1..=1),
    88 Unpack "UNPACK" (1..=6),
    89 ReduceMin "REDUCE_MIN" (1..=3),
    90 FloorDiv "FLOOR_DIV" (1..=3),
    91 ReduceAny "REDUCE_ANY" (1..=1),
    92 Square "SQUARE" (1..=1),
    93 ZerosLike "ZEROS_LIKE" (1..=1),
    94 Fill "FILL" (1..=5),
    95 FloorMod "FLOOR_MOD" (1..=2),
    96 Range "RANGE" (1..=2),
    97 ResizeNearestNeighbor "RESIZE_NEAREST_NEIGHBOR" (1..=4),
    98 LeakyRelu "LEAKY_RELU" (1..=2),
    99 SquaredDifference "SQUARED_DIFFERENCE" (1..=2),
    100 MirrorPad "MIRROR_PAD" (1..=3),
    101 Abs "ABS" (1..=5),
    102 SplitV "SPLIT_V" (1..=3),
    103 Unique "UNIQUE" (1..=1),
    104 Ceil "CEIL" (1..=1),
    105 ReverseV2 "REVERSE_V2" (1..=4),
    106 AddN "ADD_N" (1..=1),
    107 GatherNd "GATHER_ND" (1..=6),
    108 Cos "COS" (1..=2),
    109 Where "WHERE" (1..=2),
    110 Rank "RANK" (1..=1),
    111 Elu "ELU" (1..=1),
    112 ReverseSequence "REVERSE_SEQUENCE" (1..=1),
    113 MatrixDiag "MATRIX_DIAG" (1..=1),
    114 Quantize "QUANTIZE" (1..=6),
    115 MatrixSetDiag "MATRIX_SET_DIAG" (1..=1),
    116 Round "ROUND" (1..=1),
    117 HardSwish "HARD_SWISH" (1..=1),
    118 If "IF" (1..=1),
    119 While "WHILE" (1..=1),
    120 NonMaxSuppressionV4 "NON_MAX_SUPPRESSION_V4" (1..=1),
    121 NonMaxSuppressionV5 "NON_MAX_SUPPRESSION_V5" (1..=1),
    122 ScatterNd "SCATTER_ND" (1..=1),
    123 SelectV2 "SELECT_V2" (1..=2),
    124 Densify "DENSIFY" (1..=1),
    125 SegmentSum "SEGMENT_SUM" (1..=1),
    126 BatchMatmul "BATCH_MATMUL" (1..=5),
    127 PlaceholderForGreaterOpCodes "PLACEHOLDER_FOR_GREATER_OP_CODES",
    128 Cumsum "CUMSUM" (1..=1),
    129 CallOnce "CALL_ONCE" (1..=1),
    130 BroadcastTo "BROADCAST_TO" (2..=5),
    131 Rfft2d "RFFT2D" (1..=1),
    132 Conv3d "CONV_3D" (1..=1),
    133 Imag "IMAG" (1..=1),
    134 Real "REAL" (1..=1),
    135 ComplexAbs "COMPLEX_ABS" (1..=1),
    136 Hashtable "HASHTABLE" (1..=1),
    137 HashtableFind "HASHTABLE_FIND" (1..=1),
    138 HashtableImport "HASHTABLE_IMPORT" (1..=1),
    139 HashtableSize "HASHTABLE_SIZE" (1..=1),
    140 ReduceAll "REDUCE_ALL" (1..=1),
    141 Conv3dTranspose "CONV_3D_TRANSPOSE" (1..=1),
    142 VarHandle "VAR_HANDLE" (1..=1),
    143 ReadVariable "READ_VARIABLE" (1..=1),
    144 AssignVariable "ASSIGN_VARIABLE" (1..=1),
    145 BroadcastArgs "BROADCAST_ARGS" (1..=1),
    146 RandomStandardNormal "RANDOM_STANDARD_NORMAL" (1..=1),
    147 Bucketize "BUCKETIZE" (1..=1),
    148 RandomUniform "RANDOM_UNIFORM" (1..=1),
    149 Multinomial "MULTINOMIAL" (1..=1),
    150 Gelu "GELU" (1..=3),
    151 DynamicUpdateSlice "DYNAMIC_UPDATE_SLICE" (1..=6),
    152 Relu0To1 "RELU_0_TO_1" (1..=1),
    153 UnsortedSegmentProd "UNSORTED_SEGMENT_PROD" (1..=1),
    154 UnsortedSegmentMax "UNSORTED_SEGMENT_MAX" (1..=1),
    155 UnsortedSegmentSum "UNSORTED_SEGMENT_SUM" (1..=1),
    156 Atan2 "ATAN2" (1..=1),
    157 UnsortedSegmentMin "UNSORTED_SEGMENT_MIN" (1..=1),
    158 Sign "SIGN" (1..=2),
    159 Bitcast "BITCAST" (1..=1),
    160 BitwiseXor "BITWISE_XOR" (1..=1),
    161 RightShift "RIGHT_SHIFT" (1..=1),
    162 StablehloLogistic "STABLEHLO_LOGISTIC",
    163 StablehloAdd "STABLEHLO_ADD" (1..=1),
    164 StablehloDivide "STABLEHLO_DIVIDE",
    165 StablehloMultiply "STABLEHLO_MULTIPLY" (1..=1),
    166 StablehloMaximum "STABLEHLO_MAXIMUM" (1..=1),
    167 StablehloReshape "STABLEHLO_RESHAPE",
    168 StablehloClamp "STABLEHLO_CLAMP",
    169 StablehloConcatenate "STABLEHLO_CONCATENATE",
    170 StablehloBroadcastInDim "STABLEHLO_BROADCAST_IN_DIM",
    171 StablehloConvolution "STABLEHLO_CONVOLUTION",
    172 StablehloSlice "STABLEHLO_SLICE",
    173 StablehloCustomCall "STABLEHLO_CUSTOM_CALL",
    174 StablehloReduce "STABLEHLO_REDUCE",
    175 StablehloAbs "STABLEHLO_ABS",
    176 StablehloAnd "STABLEHLO_AND" (1..=1),
    177 StablehloCosine "STABLEHLO_COSINE",
    178 StablehloExponential "STABLEHLO_EXPONENTIAL",
    179 StablehloFloor "STABLEHLO_FLOOR",
    180 StablehloLog "STABLEHLO_LOG",
    181 StablehloMinimum "STABLEHLO_MINIMUM" (1..=1),
    182 StablehloNegate "STABLEHLO_NEGATE",
    183 StablehloOr "STABLEHLO_OR",
    184 StablehloPower "STABLEHLO_POWER",
    185 StablehloRemainder "STABLEHLO_REMAINDER",
    186 StablehloRsqrt "STABLEHLO_RSQRT",
    187 StablehloSelect "STABLEHLO_SELECT",
    188 StablehloSubtract "STABLEHLO_SUBTRACT",
    189 StablehloTanh "STABLEHLO_TANH",
    190 StablehloScatter "STABLEHLO_SCATTER" (1..=1),
    191 StablehloCompare "STABLEHLO_COMPARE",
    192 StablehloConvert "STABLEHLO_CONVERT",
    193 StablehloDynamicSlice "STABLEHLO_DYNAMIC_SLICE",
    194 StablehloDynamicUpdateSlice "STABLEHLO_DYNAMIC_UPDATE_SLICE",
    195 StablehloPad "STABLEHLO_PAD" (1..=1),
    196 StablehloIota "STABLEHLO_IOTA",
    197 StablehloDotGeneral "STABLEHLO_DOT_GENERAL",
    198 StablehloReduceWindow "STABLEHLO_REDUCE_WINDOW" (1..=1),
    199 StablehloSort "STABLEHLO_SORT",
    200 StablehloWhile "STABLEHLO_WHILE",
    201 StablehloGather "STABLEHLO_GATHER" (1..=1),
    202 StablehloTranspose "STABLEHLO_TRANSPOSE",
    203 Dilate "DILATE" (1..=1),
    204 StablehloRngBitGenerator "STABLEHLO_RNG_BIT_GENERATOR" (1..=1),
    205 ReduceWindow "REDUCE_WINDOW" (1..=1),
    206 StablehloComposite "STABLEHLO_COMPOSITE" (1..=1),
    207 StablehloShiftLeft "STABLEHLO_SHIFT_LEFT" (1..=1),
    208 StablehloCbrt "STABLEHLO_CBRT",
    209 StablehloCase "STABLEHLO_CASE" (1..=1),
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generated::BuiltinOperator;

    #[test]
    fn codes_and_names_are_the_schemas() {
        assert_eq!(Builtin::ALL.len(), BuiltinOperator::ENUM_VALUES.len());
        for &operator in BuiltinOperator::ENUM_VALUES {
            let builtin = Builtin::from_code(operator.0).unwrap();
            assert_eq!(builtin.code(), operator.0);
            assert_eq!(Some(builtin.name()), operator.variant_name());
            assert_eq!(Builtin::from_name(builtin.name()), Some(builtin));
        }
    }
}
