//! Operators' options, as `TfLiteOpaqueNodeGetBuiltinData` gives them

use std::any::Any;
use std::ffi::c_int;

use rulite::Builtin;
use rulite::operator::{Options, options};

use super::enums::*;

/// Declares the structs whose every field is a field of an options table: `#[from(Table: Operator | ...)]` names the
/// table, and `#[from(field)]` a field that it calls something else.
macro_rules! plain_params {
    (@read $table:ident $field:ident $($_fallback:ident)?) => { $table.$field.into() };
    ($(#[from($table:ident: $($op:ident)|+)] struct $name:ident {
        $($(#[from($source:ident)])? $field:ident: $type:ty),* $(,)?
    })*) => {
        $(
            #[derive(Default)]
            #[repr(C)]
            struct $name { $($field: $type),* }
        )*

        /// Such a struct for a node. As in LiteRT, it is all zero if the node has no table.
        pub(super) fn plain_params(op: Builtin, options: &Options) -> Option<Box<dyn Any>> {
            Some(match op {
                $($(Builtin::$op)|+ => Box::new(match options {
                    Options::$table(table) => $name { $($field: plain_params!(@read table $($source)? $field)),* },
                    _ => $name::default(),
                }),)*
                _ => return None,
            })
        }
    };
}

plain_params! {
    #[from(AddOptions: Add)]
    struct TfLiteAddParams {
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        pot_scale_int16: bool,
    }
    #[from(ArgMaxOptions: ArgMax)]
    struct TfLiteArgMaxParams { output_type: TfLiteType }
    #[from(ArgMinOptions: ArgMin)]
    struct TfLiteArgMinParams { output_type: TfLiteType }
    #[from(BatchMatMulOptions: BatchMatmul)]
    struct TfLiteBatchMatMulParams { adj_x: bool, adj_y: bool, asymmetric_quantize_inputs: bool }
    #[from(BidirectionalSequenceLSTMOptions: BidirectionalSequenceLstm)]
    struct TfLiteBidirectionalSequenceLSTMParams {
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        cell_clip: f32,
        proj_clip: f32,
        merge_outputs: bool,
        time_major: bool,
        asymmetric_quantize_inputs: bool,
    }
    #[from(BidirectionalSequenceRNNOptions: BidirectionalSequenceRnn)]
    struct TfLiteBidirectionalSequenceRNNParams {
        time_major: bool,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        merge_outputs: bool,
        asymmetric_quantize_inputs: bool,
    }
    #[from(CallOnceOptions: CallOnce)]
    struct TfLiteCallOnceParams { init_subgraph_index: c_int }
    #[from(CastOptions: Cast)]
    struct TfLiteCastParams { in_data_type: TfLiteType, out_data_type: TfLiteType }
    #[from(ConcatenationOptions: Concatenation)]
    struct TfLiteConcatenationParams {
        axis: c_int,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
    }
    #[from(Conv2DOptions: Conv2d)]
    struct TfLiteConvParams {
        padding: TfLitePadding,
        #[from(stride_w)] stride_width: c_int,
        #[from(stride_h)] stride_height: c_int,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        #[from(dilation_w_factor)] dilation_width_factor: c_int,
        #[from(dilation_h_factor)] dilation_height_factor: c_int,
        quantized_bias_type: TfLiteType,
    }
    #[from(Conv3DOptions: Conv3d | Conv3dTranspose)]
    struct TfLiteConv3DParams {
        padding: TfLitePadding,
        #[from(stride_w)] stride_width: c_int,
        #[from(stride_h)] stride_height: c_int,
        #[from(stride_d)] stride_depth: c_int,
        #[from(dilation_w_factor)] dilation_width_factor: c_int,
        #[from(dilation_h_factor)] dilation_height_factor: c_int,
        #[from(dilation_d_factor)] dilation_depth_factor: c_int,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
    }
    #[from(CumsumOptions: Cumsum)]
    struct TfLiteCumsumParams { exclusive: bool, reverse: bool }
    #[from(DepthToSpaceOptions: DepthToSpace)]
    struct TfLiteDepthToSpaceParams { block_size: c_int }
    #[from(DepthwiseConv2DOptions: DepthwiseConv2d)]
    struct TfLiteDepthwiseConvParams {
        padding: TfLitePadding,
        #[from(stride_w)] stride_width: c_int,
        #[from(stride_h)] stride_height: c_int,
        depth_multiplier: c_int,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        #[from(dilation_w_factor)] dilation_width_factor: c_int,
        #[from(dilation_h_factor)] dilation_height_factor: c_int,
    }
    #[from(DivOptions: Div)]
    struct TfLiteDivParams { #[from(fused_activation_function)] activation: TfLiteFusedActivation }
    #[from(EmbeddingLookupSparseOptions: EmbeddingLookupSparse)]
    struct TfLiteEmbeddingLookupSparseParams { combiner: TfLiteCombinerType }
    #[from(FakeQuantOptions: FakeQuant)]
    struct TfLiteFakeQuantParams { min: f32, max: f32, num_bits: c_int, narrow_range: bool }
    #[from(FullyConnectedOptions: FullyConnected)]
    struct TfLiteFullyConnectedParams {
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        weights_format: TfLiteFullyConnectedWeightsFormat,
        keep_num_dims: bool,
        asymmetric_quantize_inputs: bool,
        quantized_bias_type: TfLiteType,
    }
    #[from(GatherOptions: Gather)]
    struct TfLiteGatherParams { axis: c_int, batch_dims: c_int }
    #[from(GeluOptions: Gelu)]
    struct TfLiteGeluParams { approximate: bool }
    #[from(HashtableOptions: Hashtable)]
    struct TfLiteHashtableParams { table_id: c_int, key_dtype: TfLiteType, value_dtype: TfLiteType }
    #[from(IfOptions: If)]
    struct TfLiteIfParams { then_subgraph_index: c_int, else_subgraph_index: c_int }
    #[from(L2NormOptions: L2Normalization)]
    struct TfLiteL2NormParams { #[from(fused_activation_function)] activation: TfLiteFusedActivation }
    #[from(LeakyReluOptions: LeakyRelu)]
    struct TfLiteLeakyReluParams { alpha: f32 }
    #[from(LocalResponseNormalizationOptions: LocalResponseNormalization)]
    struct TfLiteLocalResponseNormParams { radius: c_int, bias: f32, alpha: f32, beta: f32 }
    #[from(LSHProjectionOptions: LshProjection)]
    struct TfLiteLSHProjectionParams { #[from(kind)] r#type: TfLiteLSHProjectionType }
    #[from(LSTMOptions: Lstm)]
    struct TfLiteLSTMParams {
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        cell_clip: f32,
        proj_clip: f32,
        kernel_type: TfLiteLSTMKernelType,
        asymmetric_quantize_inputs: bool,
    }
    #[from(MirrorPadOptions: MirrorPad)]
    struct TfLiteMirrorPaddingParams { mode: TfLiteMirrorPaddingMode }
    #[from(MulOptions: Mul)]
    struct TfLiteMulParams { #[from(fused_activation_function)] activation: TfLiteFusedActivation }
    #[from(OneHotOptions: OneHot)]
    struct TfLiteOneHotParams { axis: c_int }
    #[from(PackOptions: Pack)]
    struct TfLitePackParams { values_count: c_int, axis: c_int }
    #[from(ReducerOptions: Mean | Sum | ReduceProd | ReduceMax | ReduceMin | ReduceAny | ReduceAll)]
    struct TfLiteReducerParams { keep_dims: bool }
    #[from(ReduceWindowOptions: ReduceWindow)]
    struct TfLiteReduceWindowParams { reduce_function: TfLiteReduceWindowFunction }
    #[from(ResizeBilinearOptions: ResizeBilinear)]
    struct TfLiteResizeBilinearParams { align_corners: bool, half_pixel_centers: bool }
    #[from(ResizeNearestNeighborOptions: ResizeNearestNeighbor)]
    struct TfLiteResizeNearestNeighborParams { align_corners: bool, half_pixel_centers: bool }
    #[from(ReverseSequenceOptions: ReverseSequence)]
    struct TfLiteReverseSequenceParams { seq_dim: c_int, batch_dim: c_int }
    #[from(RNNOptions: Rnn)]
    struct TfLiteRNNParams {
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        asymmetric_quantize_inputs: bool,
    }
    #[from(SequenceRNNOptions: UnidirectionalSequenceRnn)]
    struct TfLiteSequenceRNNParams {
        time_major: bool,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        asymmetric_quantize_inputs: bool,
    }
    #[from(ShapeOptions: Shape)]
    struct TfLiteShapeParams { out_type: TfLiteType }
    #[from(SkipGramOptions: SkipGram)]
    struct TfLiteSkipGramParams { ngram_size: c_int, max_skip_size: c_int, include_all_ngrams: bool }
    #[from(SoftmaxOptions: Softmax)]
    struct TfLiteSoftmaxParams { beta: f32 }
    #[from(SpaceToDepthOptions: SpaceToDepth)]
    struct TfLiteSpaceToDepthParams { block_size: c_int }
    #[from(SparseToDenseOptions: SparseToDense)]
    struct TfLiteSparseToDenseParams { validate_indices: bool }
    #[from(SplitOptions: Split)]
    struct TfLiteSplitParams { num_splits: c_int }
    #[from(SplitVOptions: SplitV)]
    struct TfLiteSplitVParams { num_splits: c_int }
    #[from(StablehloRngBitGeneratorOptions: StablehloRngBitGenerator)]
    struct TfLiteStablehloRngBitGeneratorParams { algorithm: TfLiteRngAlgorithm }
    #[from(StridedSliceOptions: StridedSlice)]
    struct TfLiteStridedSliceParams {
        begin_mask: c_int,
        end_mask: c_int,
        ellipsis_mask: c_int,
        new_axis_mask: c_int,
        shrink_axis_mask: c_int,
        offset: bool,
    }
    #[from(SubOptions: Sub)]
    struct TfLiteSubParams {
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        pot_scale_int16: bool,
    }
    #[from(SVDFOptions: Svdf)]
    struct TfLiteSVDFParams {
        rank: c_int,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        asymmetric_quantize_inputs: bool,
    }
    #[from(TransposeConvOptions: TransposeConv)]
    struct TfLiteTransposeConvParams {
        padding: TfLitePadding,
        #[from(stride_w)] stride_width: c_int,
        #[from(stride_h)] stride_height: c_int,
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        quantized_bias_type: TfLiteType,
    }
    #[from(UnidirectionalSequenceLSTMOptions: UnidirectionalSequenceLstm)]
    struct TfLiteUnidirectionalSequenceLSTMParams {
        #[from(fused_activation_function)] activation: TfLiteFusedActivation,
        cell_clip: f32,
        proj_clip: f32,
        time_major: bool,
        asymmetric_quantize_inputs: bool,
        diagonal_recurrent_tensors: bool,
    }
    #[from(UniqueOptions: Unique)]
    struct TfLiteUniqueParams { #[from(idx_out_type)] index_out_type: TfLiteType }
    #[from(UnpackOptions: Unpack)]
    struct TfLiteUnpackParams { num: c_int, axis: c_int }
    #[from(WhileOptions: While)]
    struct TfLiteWhileParams { cond_subgraph_index: c_int, body_subgraph_index: c_int }
}

type TfLiteConv3DTransposeParams = TfLiteConv3DParams;

/// Converts the format's enums, whose variants come in C's order from the given constant on.
macro_rules! same_order {
    ($($stored:ident => $name:ident from $first:ident,)*) => {$(
        impl From<options::$stored> for $name {
            fn from(stored: options::$stored) -> Self {
                Self($first.0 + stored as c_int)
            }
        }
    )*};
}

same_order! {
    Activation => TfLiteFusedActivation from kTfLiteActNone,
    Combiner => TfLiteCombinerType from kTfLiteCombinerTypeSum,
    LshProjectionType => TfLiteLSHProjectionType from kTfLiteLshProjectionUnknown,
    LstmKernelType => TfLiteLSTMKernelType from kTfLiteLSTMFullKernel,
    MirrorPadMode => TfLiteMirrorPaddingMode from kTfLiteMirrorPaddingReflect,
    Padding => TfLitePadding from kTfLitePaddingSame,
    ReduceWindowFunction => TfLiteReduceWindowFunction from TfLiteReduceWindowFunctionUnsupported,
    RngAlgorithm => TfLiteRngAlgorithm from kTfLiteRngAlgorithmDefault,
    WeightsFormat => TfLiteFullyConnectedWeightsFormat from kTfLiteFullyConnectedWeightsFormatDefault,
}

impl From<options::TensorType> for TfLiteType {
    fn from(stored: options::TensorType) -> Self {
        rulite::internal::dtype(stored).into()
    }
}
