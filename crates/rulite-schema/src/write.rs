//! Turns plain data into a file.

use flatbuffers::{FlatBufferBuilder, ForwardsUOffset, Push, PushAlignment, Vector, WIPOffset};

use crate::field::{Field, write_text};
use crate::model::FORMAT_VERSION;
use crate::{
    Builtin, Bytes, Node, OperatorCode, Options, Quantization, Signature, SparseDimension, Sparsity, Subgraph, Tensor,
    generated as fb,
};

/// Writes small models, such as those of tests. It checks nothing, so it can write bad ones too.
#[derive(Clone, Debug, Default)]
pub struct ModelWriter {
    /// The first is the main one.
    pub subgraphs: Vec<Subgraph>,
    /// The named entry points.
    pub signatures: Vec<Signature>,
    /// Names and data.
    pub metadata: Vec<(String, Bytes)>,
}

impl From<Subgraph> for ModelWriter {
    fn from(main: Subgraph) -> Self {
        Self::new([main])
    }
}

impl ModelWriter {
    /// A model of these subgraphs, of which the first is the main one.
    pub fn new(subgraphs: impl IntoIterator<Item = Subgraph>) -> Self {
        Self { subgraphs: subgraphs.into_iter().collect(), ..Self::default() }
    }

    /// Adds an entry point that gives names to tensors of a subgraph.
    pub fn signature(mut self, key: &str, subgraph: u32, inputs: &[(&str, i32)], outputs: &[(&str, i32)]) -> Self {
        let own = |names: &[(&str, i32)]| names.iter().map(|&(name, at)| (name.into(), at.cast_unsigned())).collect();
        self.signatures.push(Signature { key: key.to_owned(), subgraph, inputs: own(inputs), outputs: own(outputs) });
        self
    }

    /// Adds a metadata entry.
    pub fn metadata(mut self, name: &str, data: &[u8]) -> Self {
        self.metadata.push((name.to_owned(), Bytes::new(data.to_vec())));
        self
    }

    /// The bytes of the `.tflite` file.
    ///
    /// # Panics
    /// If they would pass 2 GB.
    pub fn finish(&self) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let no_data = fb::Buffer::create(&mut builder, &fb::BufferArgs::default());
        let mut file = File { builder, buffers: vec![no_data], codes: Vec::new() };
        let args = fb::ModelArgs {
            version: FORMAT_VERSION,
            subgraphs: file.tables(&self.subgraphs, File::subgraph),
            signature_defs: file.tables(&self.signatures, File::signature),
            metadata: file.tables(&self.metadata, File::metadata),
            operator_codes: file.tables(&file.codes.clone(), File::operator_code),
            buffers: Some(file.builder.create_vector(&file.buffers)),
            ..Default::default()
        };
        let root = fb::Model::create(&mut file.builder, &args);
        fb::finish_model_buffer(&mut file.builder, root);
        file.builder.finished_data().to_vec()
    }
}

/// A byte of a buffer. The format wants buffers to start at a multiple of 16.
struct BufferByte(u8);

#[expect(unsafe_code, reason = "the trait's method is unsafe to call; this one does nothing unsafe")]
impl Push for BufferByte {
    type Output = u8;

    unsafe fn push(&self, destination: &mut [u8], _: usize) {
        destination[0] = self.0;
    }

    fn alignment() -> PushAlignment {
        PushAlignment::new(16)
    }
}

/// A file in the making, with the lists that its subgraphs refer to.
struct File<'a> {
    builder: FlatBufferBuilder<'a>,
    buffers: Vec<WIPOffset<fb::Buffer<'a>>>,
    codes: Vec<(OperatorCode, i32)>,
}

impl<'a> File<'a> {
    fn tables<T, Table>(
        &mut self,
        items: &[T],
        write: impl Fn(&mut Self, &T) -> WIPOffset<Table>,
    ) -> Option<WIPOffset<Vector<'a, ForwardsUOffset<Table>>>> {
        let tables: Vec<_> = items.iter().map(|item| write(self, item)).collect();
        Some(self.builder.create_vector(&tables))
    }

    fn subgraph(&mut self, subgraph: &Subgraph) -> WIPOffset<fb::SubGraph<'a>> {
        let args = fb::SubGraphArgs {
            name: subgraph.name.write(&mut self.builder),
            tensors: self.tables(&subgraph.tensors, Self::tensor),
            inputs: Some(self.builder.create_vector(&subgraph.inputs)),
            outputs: Some(self.builder.create_vector(&subgraph.outputs)),
            operators: self.tables(&subgraph.nodes, Self::node),
            ..Default::default()
        };
        fb::SubGraph::create(&mut self.builder, &args)
    }

    fn tensor(&mut self, tensor: &Tensor) -> WIPOffset<fb::Tensor<'a>> {
        let args = fb::TensorArgs {
            name: tensor.name.write(&mut self.builder),
            kind: tensor.kind.write(&mut self.builder),
            shape: Some(self.builder.create_vector(&tensor.shape)),
            shape_signature: tensor.shape_signature.write(&mut self.builder),
            has_rank: tensor.has_rank,
            is_variable: tensor.is_variable,
            quantization: tensor.quantization.as_ref().map(|it| quantization(&mut self.builder, it)),
            sparsity: tensor.sparsity.as_ref().map(|it| self.sparsity(it)),
            buffer: tensor.data.as_ref().map_or(0, |data| self.buffer(data.keep().unwrap_or_default())),
            ..Default::default()
        };
        fb::Tensor::create(&mut self.builder, &args)
    }

    fn buffer(&mut self, data: &[u8]) -> u32 {
        let data: Vec<_> = data.iter().copied().map(BufferByte).collect();
        let data = Some(self.builder.create_vector(&data));
        self.buffers.push(fb::Buffer::create(&mut self.builder, &fb::BufferArgs { data, ..Default::default() }));
        self.buffers.len() as u32 - 1
    }

    fn sparsity(&mut self, sparsity: &Sparsity) -> WIPOffset<fb::SparsityParameters<'a>> {
        let args = fb::SparsityParametersArgs {
            traversal_order: sparsity.traversal_order.write(&mut self.builder),
            block_map: sparsity.block_map.write(&mut self.builder),
            dim_metadata: self.tables(&sparsity.dimensions, Self::sparse_dimension),
        };
        fb::SparsityParameters::create(&mut self.builder, &args)
    }

    fn sparse_dimension(&mut self, dimension: &SparseDimension) -> WIPOffset<fb::DimensionMetadata<'a>> {
        let mut vector = |values: &[i32]| {
            let values = Some(self.builder.create_vector(values));
            Some(fb::Int32Vector::create(&mut self.builder, &fb::Int32VectorArgs { values }).as_union_value())
        };
        let args = match dimension {
            &SparseDimension::Dense(dense_size) => fb::DimensionMetadataArgs { dense_size, ..Default::default() },
            SparseDimension::Compressed { segments, indices } => fb::DimensionMetadataArgs {
                format: fb::DimensionType::SPARSE_CSR,
                dense_size: 0,
                array_segments_type: fb::SparseIndexVector::Int32Vector,
                array_segments: vector(segments),
                array_indices_type: fb::SparseIndexVector::Int32Vector,
                array_indices: vector(indices),
            },
        };
        fb::DimensionMetadata::create(&mut self.builder, &args)
    }

    fn node(&mut self, node: &Node) -> WIPOffset<fb::Operator<'a>> {
        let code = (node.code.clone(), node.version);
        let opcode_index = self.codes.iter().position(|known| *known == code).unwrap_or_else(|| {
            self.codes.push(code);
            self.codes.len() - 1
        });
        let mut args = fb::OperatorArgs {
            opcode_index: opcode_index as u32,
            inputs: Some(self.builder.create_vector(&node.inputs)),
            outputs: Some(self.builder.create_vector(&node.outputs)),
            intermediates: node.intermediates.write(&mut self.builder),
            ..Default::default()
        };
        match &node.options {
            Options::Custom(bytes) => args.custom_options = Some(self.builder.create_vector(bytes)),
            table => table.write_table(&mut self.builder, &mut args),
        }
        fb::Operator::create(&mut self.builder, &args)
    }

    fn operator_code(&mut self, (code, version): &(OperatorCode, i32)) -> WIPOffset<fb::OperatorCode<'a>> {
        let (builtin, custom_code) = match code {
            OperatorCode::Builtin(builtin) => (*builtin, None),
            OperatorCode::Custom(name) => (Builtin::Custom, write_text(&mut self.builder, name)),
        };
        let args = fb::OperatorCodeArgs {
            deprecated_builtin_code: builtin.code().try_into().unwrap_or(i8::MAX),
            builtin_code: fb::BuiltinOperator(builtin.code()),
            custom_code,
            version: *version,
        };
        fb::OperatorCode::create(&mut self.builder, &args)
    }

    fn signature(&mut self, signature: &Signature) -> WIPOffset<fb::SignatureDef<'a>> {
        let args = fb::SignatureDefArgs {
            signature_key: signature.key.write(&mut self.builder),
            subgraph_index: signature.subgraph,
            inputs: self.tables(&signature.inputs, Self::tensor_name),
            outputs: self.tables(&signature.outputs, Self::tensor_name),
        };
        fb::SignatureDef::create(&mut self.builder, &args)
    }

    fn tensor_name(&mut self, (name, tensor): &(String, u32)) -> WIPOffset<fb::TensorMap<'a>> {
        let args = fb::TensorMapArgs { name: name.write(&mut self.builder), tensor_index: *tensor };
        fb::TensorMap::create(&mut self.builder, &args)
    }

    fn metadata(&mut self, (name, data): &(String, Bytes)) -> WIPOffset<fb::Metadata<'a>> {
        let args = fb::MetadataArgs { name: name.write(&mut self.builder), buffer: self.buffer(data) };
        fb::Metadata::create(&mut self.builder, &args)
    }
}

fn quantization<'a>(
    builder: &mut FlatBufferBuilder<'a>,
    quantization: &Quantization,
) -> WIPOffset<fb::QuantizationParameters<'a>> {
    let mut args = fb::QuantizationParametersArgs::default();
    match *quantization {
        Quantization::Affine { ref scales, ref zero_points, dimension } => {
            args.scale = scales.write(builder);
            args.zero_point = zero_points.write(builder);
            args.quantized_dimension = dimension;
        }
        Quantization::Blockwise { scales, zero_points, block_size, ref block_shape } => {
            let block_shape = block_shape.write(builder);
            let details = fb::BlockwiseQuantizationArgs { scales, zero_points, block_size, block_shape };
            args.details_type = fb::QuantizationDetails::BlockwiseQuantization;
            args.details = Some(fb::BlockwiseQuantization::create(builder, &details).as_union_value());
        }
        Quantization::MultiAxis { scales, zero_points, block_size, ref dimensions } => {
            let quantized_dimensions = dimensions.write(builder);
            let details = fb::MultiAxisQuantizationArgs { scales, zero_points, block_size, quantized_dimensions };
            args.details_type = fb::QuantizationDetails::MultiAxisQuantization;
            args.details = Some(fb::MultiAxisQuantization::create(builder, &details).as_union_value());
        }
    }
    fb::QuantizationParameters::create(builder, &args)
}
