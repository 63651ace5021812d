//! Recurrent layers. A [`Layer`] walks a sequence, in one direction or both, and a cell computes each step.

mod activation;
mod integer;
mod layer;
mod lstm;
mod real;
mod rnn;
mod svdf;
#[cfg(test)]
mod tests;

use rulite_graph::options::{
    BidirectionalSequenceLSTMOptions, BidirectionalSequenceRNNOptions, LSTMOptions, LstmKernelType, RNNOptions,
    SequenceRNNOptions, UnidirectionalSequenceLSTMOptions,
};
use rulite_graph::{Builtin, Node};

use self::layer::{Layer, Order, Ways};
use self::lstm::{BasicLstm, Lstm, Settings, Slots};
use self::rnn::Rnn;
use self::svdf::Svdf;
use super::{Entry, boxed};
use crate::error::unsupported;
use crate::{Operator, Result};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::BidirectionalSequenceLstm, bidirectional_lstm),
    Entry::Builtin(Builtin::BidirectionalSequenceRnn, bidirectional_rnn),
    Entry::Builtin(Builtin::Lstm, lstm),
    Entry::Builtin(Builtin::Rnn, rnn),
    Entry::Builtin(Builtin::Svdf, svdf),
    Entry::Builtin(Builtin::UnidirectionalSequenceLstm, sequence_lstm),
    Entry::Builtin(Builtin::UnidirectionalSequenceRnn, sequence_rnn),
];

fn rnn(node: &Node) -> Result<Box<dyn Operator>> {
    let RNNOptions { fused_activation_function: activation, asymmetric_quantize_inputs: asymmetric, .. } =
        node.options.get();
    boxed(Layer::forward(Order::OneStep, 5..=5, Rnn::new(1, None, activation, asymmetric)))
}

fn sequence_rnn(node: &Node) -> Result<Box<dyn Operator>> {
    let options: SequenceRNNOptions = node.options.get();
    let (activation, asymmetric) = (options.fused_activation_function, options.asymmetric_quantize_inputs);
    boxed(Layer::forward(Order::of(options.time_major), 5..=5, Rnn::new(1, None, activation, asymmetric)))
}

fn bidirectional_rnn(node: &Node) -> Result<Box<dyn Operator>> {
    let options: BidirectionalSequenceRNNOptions = node.options.get();
    let (activation, asymmetric) = (options.fused_activation_function, options.asymmetric_quantize_inputs);
    let cells = [(1, 10), (5, 11)].map(|(first, slot)| Rnn::new(first, Some(slot), activation, asymmetric));
    // In batch-major order, LiteRT gives both cells the first sequence.
    let ways = Ways { second_input: Some(9), stacked: options.time_major, merged: options.merge_outputs };
    boxed(Layer::bidirectional(Order::of(options.time_major), 12, ways, cells))
}

fn lstm(node: &Node) -> Result<Box<dyn Operator>> {
    let options: LSTMOptions = node.options.get();
    let LSTMOptions { fused_activation_function: activation, cell_clip, proj_clip, .. } = options;
    let settings = Settings { activation, cell_clip, proj_clip, asymmetric: options.asymmetric_quantize_inputs };
    match options.kernel_type {
        LstmKernelType::Full => boxed(Layer::forward(Order::OneStep, 20..=24, Lstm::new(Slots::ONLY, settings)?)),
        LstmKernelType::Basic => boxed(BasicLstm::new(settings)?),
        other => Err(unsupported!("the kernel type {other:?}")),
    }
}

fn sequence_lstm(node: &Node) -> Result<Box<dyn Operator>> {
    // `diagonal_recurrent_tensors` only repeats what the ranks of the recurrent weights say.
    let options: UnidirectionalSequenceLSTMOptions = node.options.get();
    let UnidirectionalSequenceLSTMOptions { fused_activation_function: activation, cell_clip, proj_clip, .. } = options;
    let settings = Settings { activation, cell_clip, proj_clip, asymmetric: options.asymmetric_quantize_inputs };
    boxed(Layer::forward(Order::of(options.time_major), 20..=24, Lstm::new(Slots::ONLY, settings)?))
}

fn bidirectional_lstm(node: &Node) -> Result<Box<dyn Operator>> {
    let options: BidirectionalSequenceLSTMOptions = node.options.get();
    let BidirectionalSequenceLSTMOptions { fused_activation_function: activation, cell_clip, proj_clip, .. } = options;
    let settings = Settings { activation, cell_clip, proj_clip, asymmetric: options.asymmetric_quantize_inputs };
    let cells = [Lstm::new(Slots::FORWARD, settings)?, Lstm::new(Slots::BACKWARD, settings)?];
    let ways = Ways { second_input: Some(39), stacked: true, merged: options.merge_outputs };
    boxed(Layer::bidirectional(Order::of(options.time_major), 48, ways, cells))
}

fn svdf(node: &Node) -> Result<Box<dyn Operator>> {
    boxed(Layer::forward(Order::OneStep, 5..=5, Svdf::new(node.options.get())?))
}
