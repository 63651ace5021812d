//! Copies a verified file's structure into plain data.

use std::collections::HashMap;

use flatbuffers::{Follow, ForwardsUOffset, Vector};

use crate::error::Fault;
use crate::field::{Field, text};
use crate::file::Source;
use crate::{
    Builtin, Data, Error, Node, OperatorCode, Options, Place, Quantization, Signature, SparseDimension, Sparsity,
    Subgraph, Tensor, generated as fb,
};

type Tables<'a, T> = Option<Vector<'a, ForwardsUOffset<T>>>;

pub(crate) struct Reader<'a> {
    model: fb::Model<'a>,
    file: &'a Source,
    external_buffers: &'a HashMap<u32, Data>,
    /// Decoded once, as every node of an operator shares its name. A bad one matters only if used.
    codes: Vec<Result<(OperatorCode, i32), Fault>>,
    /// How many more bytes of options stored by offset may be copied; the verifier does not see them.
    option_budget: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(model: fb::Model<'a>, file: &'a Source, external_buffers: &'a HashMap<u32, Data>) -> Self {
        let codes = model.operator_codes().into_iter().flatten().map(operator_code).collect();
        Self { model, file, external_buffers, codes, option_budget: file.len() }
    }

    pub(crate) fn subgraphs(mut self) -> Result<Vec<Subgraph>, Error> {
        let stored = self.model.subgraphs().into_iter().flatten();
        stored.enumerate().map(|(index, subgraph)| self.subgraph(index, subgraph)).collect()
    }

    fn subgraph(&mut self, subgraph: usize, stored: fb::SubGraph<'a>) -> Result<Subgraph, Error> {
        let tensors =
            stored.tensors().into_iter().flatten().enumerate().map(|(index, tensor)| {
                self.tensor(tensor).map_err(|fault| fault.at(Place::Tensor { subgraph, index }))
            });
        let tensors = tensors.collect::<Result<_, _>>()?;
        let nodes = stored
            .operators()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, node)| self.node(node).map_err(|fault| fault.at(Place::Node { subgraph, index })));
        Ok(Subgraph {
            name: text(stored.name()),
            tensors,
            inputs: stored.inputs().into_iter().flatten().collect(),
            outputs: stored.outputs().into_iter().flatten().collect(),
            nodes: nodes.collect::<Result<_, _>>()?,
        })
    }

    fn tensor(&self, stored: fb::Tensor<'a>) -> Result<Tensor, Fault> {
        Ok(Tensor {
            name: Field::read(stored.name())?,
            kind: Field::read(stored.kind())?,
            shape: Field::read(stored.shape())?,
            shape_signature: Field::read(stored.shape_signature())?,
            has_rank: stored.has_rank(),
            is_variable: stored.is_variable(),
            quantization: stored.quantization().map_or(Ok(None), quantization)?,
            sparsity: stored.sparsity().map(sparsity).transpose()?,
            data: self.data(stored)?,
        })
    }

    fn data(&self, tensor: fb::Tensor<'a>) -> Result<Option<Data>, Fault> {
        let own = match tensor.buffer() {
            0 => None,
            index => buffer(self.model, self.file, index)?,
        };
        match (own, tensor.external_buffer()) {
            (own, 0) => Ok(own),
            (Some(_), _) => Err(Fault::TwoBuffers),
            (None, id) => match self.external_buffers.get(&id) {
                Some(data) => Ok(Some(data.clone())),
                None => Err(Fault::Dangling { what: "external buffer", index: id.into() }),
            },
        }
    }

    fn node(&mut self, stored: fb::Operator<'a>) -> Result<Node, Fault> {
        let index = stored.opcode_index();
        let code = self.codes.get(index as usize).cloned();
        let (code, version) = code.ok_or(Fault::Dangling { what: "operator code", index: index.into() })??;
        Ok(Node {
            options: match code {
                OperatorCode::Builtin(_) => Options::read_table(stored)?,
                OperatorCode::Custom(_) => self.custom_options(stored)?,
            },
            code,
            version,
            inputs: Field::read(stored.inputs())?,
            outputs: Field::read(stored.outputs())?,
            intermediates: Field::read(stored.intermediates())?,
        })
    }

    fn custom_options(&mut self, node: fb::Operator<'a>) -> Result<Options, Fault> {
        if let Some(options) = node.custom_options() {
            return Ok(Options::Custom(options.bytes().into()));
        }
        let Some(options) = by_offset(self.file, node.large_custom_options_offset(), node.large_custom_options_size())?
        else {
            return Ok(Options::None);
        };
        self.option_budget = self.option_budget.checked_sub(options.len()).ok_or(Fault::OverlappingOptions)?;
        Ok(Options::Custom((*options.fetch().map_err(|error| Fault::Unreadable(error.to_string()))?).into()))
    }
}

/// Entry `index` of a list of tables that are called `what`.
pub(crate) fn element<'a, T: Follow<'a> + 'a>(
    list: Tables<'a, T>,
    index: u32,
    what: &'static str,
) -> Result<T::Inner, Fault> {
    let list = list.filter(|list| (index as usize) < list.len());
    list.map(|list| list.get(index as usize)).ok_or(Fault::Dangling { what, index: index.into() })
}

/// The data of a buffer, unless it has none.
pub(crate) fn buffer(model: fb::Model<'_>, file: &Source, index: u32) -> Result<Option<Data>, Fault> {
    let buffer = element(model.buffers(), index, "buffer")?;
    let data = match buffer.data() {
        Some(data) => Some(file.behind(data.bytes())?),
        None => by_offset(file, buffer.offset(), buffer.size())?,
    };
    Ok(data.filter(|data| !data.is_empty()))
}

/// Bytes that follow the flatbuffer, which cannot pass 2 GB. Offsets 0 and 1 stand for none.
fn by_offset(file: &Source, offset: u64, len: u64) -> Result<Option<Data>, Fault> {
    (offset > 1).then(|| file.at(offset, len)).transpose()
}

fn operator_code(stored: fb::OperatorCode<'_>) -> Result<(OperatorCode, i32), Fault> {
    // Old files fill only the one-byte field, and new ones put 127 there for larger codes.
    let number = stored.builtin_code().0.max(stored.deprecated_builtin_code().into());
    let code = match Builtin::from_code(number) {
        Some(Builtin::Custom) => {
            let name = stored.custom_code().ok_or(Fault::Missing("name for its custom operator"))?;
            text(Some(name)).as_str().into()
        }
        Some(builtin) => builtin.into(),
        None => return Err(Fault::Unknown { of: "operator code", value: number.into() }),
    };
    Ok((code, stored.version()))
}

fn quantization(stored: fb::QuantizationParameters<'_>) -> Result<Option<Quantization>, Fault> {
    if let Some(details) = stored.details_as_blockwise_quantization() {
        return Ok(Some(Quantization::Blockwise {
            scales: details.scales(),
            zero_points: details.zero_points(),
            block_size: details.block_size(),
            block_shape: Field::read(details.block_shape())?,
        }));
    }
    if let Some(details) = stored.details_as_multi_axis_quantization() {
        return Ok(Some(Quantization::MultiAxis {
            scales: details.scales(),
            zero_points: details.zero_points(),
            block_size: details.block_size(),
            dimensions: Field::read(details.quantized_dimensions())?,
        }));
    }
    if stored.details_type().variant_name().is_none() {
        return Err(Fault::Unknown { of: "kind of quantization", value: stored.details_type().0.into() });
    }
    let scales: Vec<f32> = Field::read(stored.scale())?;
    let zero_points = Field::read(stored.zero_point())?;
    let dimension = stored.quantized_dimension();
    Ok((!scales.is_empty()).then_some(Quantization::Affine { scales, zero_points, dimension }))
}

fn sparsity(stored: fb::SparsityParameters<'_>) -> Result<Sparsity, Fault> {
    Ok(Sparsity {
        traversal_order: Field::read(stored.traversal_order())?,
        block_map: Field::read(stored.block_map())?,
        dimensions: stored.dim_metadata().into_iter().flatten().map(sparse_dimension).collect::<Result<_, _>>()?,
    })
}

fn sparse_dimension(stored: fb::DimensionMetadata<'_>) -> Result<SparseDimension, Fault> {
    match stored.format() {
        fb::DimensionType::DENSE => Ok(SparseDimension::Dense(stored.dense_size())),
        fb::DimensionType::SPARSE_CSR => Ok(SparseDimension::Compressed {
            segments: widen(
                stored.array_segments_as_int_32_vector(),
                stored.array_segments_as_uint_16_vector(),
                stored.array_segments_as_uint_8_vector(),
            )?,
            indices: widen(
                stored.array_indices_as_int_32_vector(),
                stored.array_indices_as_uint_16_vector(),
                stored.array_indices_as_uint_8_vector(),
            )?,
        }),
        other => Err(Fault::Unknown { of: "DimensionType", value: other.0.into() }),
    }
}

/// The values of whichever kind of index vector is present.
fn widen(
    int32: Option<fb::Int32Vector<'_>>,
    uint16: Option<fb::Uint16Vector<'_>>,
    uint8: Option<fb::Uint8Vector<'_>>,
) -> Result<Vec<i32>, Fault> {
    match (int32, uint16, uint8) {
        (Some(vector), ..) => Field::read(vector.values()),
        (_, Some(vector), _) => Ok(vector.values().into_iter().flatten().map(i32::from).collect()),
        (.., Some(vector)) => Ok(vector.values().into_iter().flatten().map(i32::from).collect()),
        _ => Err(Fault::Missing("indices for a sparse dimension")),
    }
}

pub(crate) fn signature(stored: fb::SignatureDef<'_>) -> Signature {
    let names = |list: Tables<'_, fb::TensorMap<'_>>| {
        let entries = list.into_iter().flatten();
        entries.map(|entry| (text(entry.name()), entry.tensor_index())).collect()
    };
    Signature {
        key: text(stored.signature_key()),
        subgraph: stored.subgraph_index(),
        inputs: names(stored.inputs()),
        outputs: names(stored.outputs()),
    }
}
