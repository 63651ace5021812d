//! Every options table that has fields and whose operator LiteRT runs.

use super::declare::option_tables;
use super::enums::*;

option_tables! {
    BuiltinOptions in builtin_options, builtin_options_type {
        /// Options of `CONV_2D`.
        Conv2DOptions(Conv2DOptionsArgs) {
            padding: Padding,
            stride_w: i32 = 0 => 1,
            stride_h: i32 = 0 => 1,
            fused_activation_function: Activation,
            dilation_w_factor: i32 = 1,
            dilation_h_factor: i32 = 1,
            quantized_bias_type: TensorType,
        }
        /// Options of `DEPTHWISE_CONV_2D`.
        DepthwiseConv2DOptions(DepthwiseConv2DOptionsArgs) {
            padding: Padding,
            stride_w: i32 = 0 => 1,
            stride_h: i32 = 0 => 1,
            depth_multiplier: i32 = 0 => 1,
            fused_activation_function: Activation,
            dilation_w_factor: i32 = 1,
            dilation_h_factor: i32 = 1,
        }
        /// Options of `LSH_PROJECTION`.
        LSHProjectionOptions(LSHProjectionOptionsArgs) {
            kind: LshProjectionType,
        }
        /// Options of `AVERAGE_POOL_2D`, `L2_POOL_2D` and `MAX_POOL_2D`.
        Pool2DOptions(Pool2DOptionsArgs) {
            padding: Padding,
            stride_w: i32 = 0 => 1,
            stride_h: i32 = 0 => 1,
            filter_width: i32 = 0 => 1,
            filter_height: i32 = 0 => 1,
            fused_activation_function: Activation,
        }
        /// Options of `SVDF`.
        SVDFOptions(SVDFOptionsArgs) {
            rank: i32 = 0 => 1,
            fused_activation_function: Activation,
            asymmetric_quantize_inputs: bool,
        }
        /// Options of `RNN`.
        RNNOptions(RNNOptionsArgs) {
            fused_activation_function: Activation,
            asymmetric_quantize_inputs: bool,
        }
        /// Options of `FULLY_CONNECTED`.
        FullyConnectedOptions(FullyConnectedOptionsArgs) {
            fused_activation_function: Activation,
            weights_format: WeightsFormat,
            keep_num_dims: bool,
            asymmetric_quantize_inputs: bool,
            quantized_bias_type: TensorType,
            quant_spec: Vec<u8>,
        }
        /// Options of `SOFTMAX`.
        SoftmaxOptions(SoftmaxOptionsArgs) {
            beta: f32 = 0.0 => 1.0,
        }
        /// Options of `CONCATENATION`.
        ConcatenationOptions(ConcatenationOptionsArgs) {
            axis: i32,
            fused_activation_function: Activation,
        }
        /// Options of `ADD`.
        AddOptions(AddOptionsArgs) {
            fused_activation_function: Activation,
            pot_scale_int16: bool = true,
        }
        /// Options of `L2_NORMALIZATION`.
        L2NormOptions(L2NormOptionsArgs) {
            fused_activation_function: Activation,
        }
        /// Options of `LOCAL_RESPONSE_NORMALIZATION`.
        LocalResponseNormalizationOptions(LocalResponseNormalizationOptionsArgs) {
            radius: i32,
            bias: f32 = 0.0 => 1.0,
            alpha: f32 = 0.0 => 1.0,
            beta: f32 = 0.0 => 0.5,
        }
        /// Options of `LSTM`.
        LSTMOptions(LSTMOptionsArgs) {
            fused_activation_function: Activation,
            cell_clip: f32,
            proj_clip: f32,
            kernel_type: LstmKernelType,
            asymmetric_quantize_inputs: bool,
        }
        /// Options of `RESIZE_BILINEAR`.
        ResizeBilinearOptions(ResizeBilinearOptionsArgs) {
            align_corners: bool,
            half_pixel_centers: bool,
        }
        /// Options of `RESHAPE`.
        ReshapeOptions(ReshapeOptionsArgs) {
            new_shape: Vec<i32>,
        }
        /// Options of `SKIP_GRAM`.
        SkipGramOptions(SkipGramOptionsArgs) {
            ngram_size: i32 = 0 => 1,
            max_skip_size: i32,
            include_all_ngrams: bool,
        }
        /// Options of `SPACE_TO_DEPTH`.
        SpaceToDepthOptions(SpaceToDepthOptionsArgs) {
            block_size: i32 = 0 => 1,
        }
        /// Options of `EMBEDDING_LOOKUP_SPARSE`.
        EmbeddingLookupSparseOptions(EmbeddingLookupSparseOptionsArgs) {
            combiner: Combiner,
        }
        /// Options of `MUL`.
        MulOptions(MulOptionsArgs) {
            fused_activation_function: Activation,
        }
        /// Options of `GATHER`.
        GatherOptions(GatherOptionsArgs) {
            axis: i32,
            batch_dims: i32,
        }
        /// Options of `MEAN`, `SUM`, `REDUCE_PROD`, `REDUCE_MAX`, `REDUCE_MIN`, `REDUCE_ANY` and `REDUCE_ALL`.
        ReducerOptions(ReducerOptionsArgs) {
            keep_dims: bool,
        }
        /// Options of `SUB`.
        SubOptions(SubOptionsArgs) {
            fused_activation_function: Activation,
            pot_scale_int16: bool = true,
        }
        /// Options of `DIV`.
        DivOptions(DivOptionsArgs) {
            fused_activation_function: Activation,
        }
        /// Options of `SQUEEZE`.
        SqueezeOptions(SqueezeOptionsArgs) {
            squeeze_dims: Vec<i32>,
        }
        /// Options of `UNIDIRECTIONAL_SEQUENCE_RNN`.
        SequenceRNNOptions(SequenceRNNOptionsArgs) {
            time_major: bool,
            fused_activation_function: Activation,
            asymmetric_quantize_inputs: bool,
        }
        /// Options of `STRIDED_SLICE`.
        StridedSliceOptions(StridedSliceOptionsArgs) {
            begin_mask: i32,
            end_mask: i32,
            ellipsis_mask: i32,
            new_axis_mask: i32,
            shrink_axis_mask: i32,
            offset: bool,
        }
        /// Options of `SPLIT`.
        SplitOptions(SplitOptionsArgs) {
            num_splits: i32,
        }
        /// Options of `CAST`.
        CastOptions(CastOptionsArgs) {
            in_data_type: TensorType,
            out_data_type: TensorType,
        }
        /// Options of `ARG_MAX`.
        ArgMaxOptions(ArgMaxOptionsArgs) {
            output_type: TensorType = TensorType::Float32 => TensorType::Int64,
        }
        /// Options of `TRANSPOSE_CONV`.
        TransposeConvOptions(TransposeConvOptionsArgs) {
            padding: Padding,
            stride_w: i32 = 0 => 1,
            stride_h: i32 = 0 => 1,
            fused_activation_function: Activation,
            quantized_bias_type: TensorType,
        }
        /// Options of `SPARSE_TO_DENSE`.
        SparseToDenseOptions(SparseToDenseOptionsArgs) {
            validate_indices: bool,
        }
        /// Options of `SHAPE`.
        ShapeOptions(ShapeOptionsArgs) {
            out_type: TensorType = TensorType::Float32 => TensorType::Int32,
        }
        /// Options of `ARG_MIN`.
        ArgMinOptions(ArgMinOptionsArgs) {
            output_type: TensorType = TensorType::Float32 => TensorType::Int64,
        }
        /// Options of `FAKE_QUANT`.
        FakeQuantOptions(FakeQuantOptionsArgs) {
            min: f32,
            max: f32,
            num_bits: i32,
            narrow_range: bool,
        }
        /// Options of `PACK`.
        PackOptions(PackOptionsArgs) {
            values_count: i32,
            axis: i32,
        }
        /// Options of `ONE_HOT`.
        OneHotOptions(OneHotOptionsArgs) {
            axis: i32,
        }
        /// Options of `UNPACK`.
        UnpackOptions(UnpackOptionsArgs) {
            num: i32,
            axis: i32,
        }
        /// Options of `BIDIRECTIONAL_SEQUENCE_LSTM`.
        BidirectionalSequenceLSTMOptions(BidirectionalSequenceLSTMOptionsArgs) {
            fused_activation_function: Activation,
            cell_clip: f32,
            proj_clip: f32,
            merge_outputs: bool,
            time_major: bool = true,
            asymmetric_quantize_inputs: bool,
        }
        /// Options of `BIDIRECTIONAL_SEQUENCE_RNN`.
        BidirectionalSequenceRNNOptions(BidirectionalSequenceRNNOptionsArgs) {
            time_major: bool,
            fused_activation_function: Activation,
            merge_outputs: bool,
            asymmetric_quantize_inputs: bool,
        }
        /// Options of `UNIDIRECTIONAL_SEQUENCE_LSTM`.
        UnidirectionalSequenceLSTMOptions(UnidirectionalSequenceLSTMOptionsArgs) {
            fused_activation_function: Activation,
            cell_clip: f32,
            proj_clip: f32,
            time_major: bool,
            asymmetric_quantize_inputs: bool,
            diagonal_recurrent_tensors: bool,
        }
        /// Options of `RESIZE_NEAREST_NEIGHBOR`.
        ResizeNearestNeighborOptions(ResizeNearestNeighborOptionsArgs) {
            align_corners: bool,
            half_pixel_centers: bool,
        }
        /// Options of `LEAKY_RELU`.
        LeakyReluOptions(LeakyReluOptionsArgs) {
            alpha: f32,
        }
        /// Options of `MIRROR_PAD`.
        MirrorPadOptions(MirrorPadOptionsArgs) {
            mode: MirrorPadMode,
        }
        /// Options of `SPLIT_V`.
        SplitVOptions(SplitVOptionsArgs) {
            num_splits: i32,
        }
        /// Options of `UNIQUE`.
        UniqueOptions(UniqueOptionsArgs) {
            idx_out_type: TensorType = TensorType::Int32,
        }
        /// Options of `REVERSE_SEQUENCE`.
        ReverseSequenceOptions(ReverseSequenceOptionsArgs) {
            seq_dim: i32,
            batch_dim: i32,
        }
        /// Options of `IF`.
        IfOptions(IfOptionsArgs) {
            then_subgraph_index: i32,
            else_subgraph_index: i32,
        }
        /// Options of `WHILE`.
        WhileOptions(WhileOptionsArgs) {
            cond_subgraph_index: i32,
            body_subgraph_index: i32,
        }
        /// Options of `DEPTH_TO_SPACE`.
        DepthToSpaceOptions(DepthToSpaceOptionsArgs) {
            block_size: i32 = 0 => 1,
        }
        /// Options of `BATCH_MATMUL`.
        BatchMatMulOptions(BatchMatMulOptionsArgs) {
            adj_x: bool,
            adj_y: bool,
            asymmetric_quantize_inputs: bool,
        }
        /// Options of `CUMSUM`.
        CumsumOptions(CumsumOptionsArgs) {
            exclusive: bool,
            reverse: bool,
        }
        /// Options of `CALL_ONCE`.
        CallOnceOptions(CallOnceOptionsArgs) {
            init_subgraph_index: i32,
        }
        /// Options of `CONV_3D` and `CONV_3D_TRANSPOSE`.
        Conv3DOptions(Conv3DOptionsArgs) {
            padding: Padding,
            stride_d: i32 = 0 => 1,
            stride_w: i32 = 0 => 1,
            stride_h: i32 = 0 => 1,
            fused_activation_function: Activation,
            dilation_d_factor: i32 = 1,
            dilation_w_factor: i32 = 1,
            dilation_h_factor: i32 = 1,
        }
        /// Options of `HASHTABLE`.
        HashtableOptions(HashtableOptionsArgs) {
            table_id: i32,
            key_dtype: TensorType,
            value_dtype: TensorType,
        }
        /// Options of `VAR_HANDLE`.
        VarHandleOptions(VarHandleOptionsArgs) {
            container: String,
            shared_name: String,
        }
        /// Options of `RANDOM_STANDARD_NORMAL`, `RANDOM_UNIFORM` and `MULTINOMIAL`.
        RandomOptions(RandomOptionsArgs) {
            seed: i64,
            seed2: i64,
        }
        /// Options of `BUCKETIZE`.
        BucketizeOptions(BucketizeOptionsArgs) {
            boundaries: Vec<f32>,
        }
        /// Options of `GELU`.
        GeluOptions(GeluOptionsArgs) {
            approximate: bool,
        }
    }
    BuiltinOptions2 in builtin_options_2, builtin_options_2_type {
        /// Options of `STABLEHLO_SCATTER`.
        StablehloScatterOptions(StablehloScatterOptionsArgs) {
            indices_are_sorted: bool,
            update_window_dims: Vec<i64>,
            inserted_window_dims: Vec<i64>,
            scatter_dims_to_operand_dims: Vec<i64>,
            index_vector_dim: i64,
            unique_indices: bool,
            update_computation_subgraph_index: i32,
        }
        /// Options of `STABLEHLO_PAD`.
        StablehloPadOptions(StablehloPadOptionsArgs) {
            edge_padding_low: Vec<i64>,
            edge_padding_high: Vec<i64>,
            interior_padding: Vec<i64>,
        }
        /// Options of `STABLEHLO_REDUCE_WINDOW`.
        StablehloReduceWindowOptions(StablehloReduceWindowOptionsArgs) {
            window_dimensions: Vec<i64>,
            window_strides: Vec<i64>,
            base_dilations: Vec<i64>,
            window_dilations: Vec<i64>,
            padding: Vec<i64>,
            body_subgraph_index: i32,
        }
        /// Options of `STABLEHLO_GATHER`.
        StablehloGatherOptions(StablehloGatherOptionsArgs) {
            offset_dims: Vec<i64>,
            collapsed_slice_dims: Vec<i64>,
            start_index_map: Vec<i64>,
            index_vector_dim: i64,
            slice_sizes: Vec<i64>,
            indices_are_sorted: bool,
        }
        /// Options of `STABLEHLO_RNG_BIT_GENERATOR`.
        StablehloRngBitGeneratorOptions(StablehloRngBitGeneratorOptionsArgs) {
            algorithm: RngAlgorithm,
        }
        /// Options of `REDUCE_WINDOW`.
        ReduceWindowOptions(ReduceWindowOptionsArgs) {
            reduce_function: ReduceWindowFunction,
        }
        /// Options of `STABLEHLO_COMPOSITE`.
        StableHLOCompositeOptions(StableHLOCompositeOptionsArgs) {
            name: String,
            decomposition_subgraph_index: i32,
            composite_attributes: Vec<u8>,
            version: i32,
        }
        /// Options of `STABLEHLO_CASE`.
        StablehloCaseOptions(StablehloCaseOptionsArgs) {
            branch_subgraph_indices: Vec<i32>,
        }
    }
}
