//! What a graph's signatures and their inputs mean. Exporters agree on little but a few names.

use rulite::{EntryPoint, Model, Port, Shape};

use crate::metadata::{Executor, StateBuffer};
use crate::{Error, Result};

/// The slots of a cache, and the tokens of a chunk, where the graph leaves them free.
const FREE_SLOTS: usize = 4096;
const FREE_WIDTH: usize = 64;

/// What an input is filled with at each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Feed {
    Tokens,
    /// The output of the graph that has this name.
    Embeddings(&'static str),
    Positions,
    Mask,
    LocalMask,
    Parameters,
}

impl Feed {
    fn of(name: &str) -> Option<Self> {
        Some(match name {
            "tokens" | "token_ids" => Self::Tokens,
            "embeddings" => Self::Embeddings("embedder"),
            "per_layer_embeddings" => Self::Embeddings("per_layer_embedder"),
            "input_pos" | "positions" => Self::Positions,
            "mask" | "attn_mask" => Self::Mask,
            "local_mask" | "attn_mask_local" | "local_attn_mask" => Self::LocalMask,
            "param_tensor" => Self::Parameters,
            _ => return None,
        })
    }
}

/// A signature that reads `width` tokens at once.
pub(crate) struct Signature {
    pub(super) key: String,
    pub(super) width: usize,
    /// By the inputs' positions.
    pub(crate) feeds: Vec<(usize, Feed)>,
    /// For the inputs that have free dimensions.
    pub(super) shapes: Vec<(usize, Shape)>,
}

/// The signatures for one size of cache.
pub(crate) struct Layout {
    pub(crate) decode: Signature,
    pub(super) prefills: Vec<Signature>,
    pub(super) states: Vec<StateBuffer>,
    pub(crate) slots: usize,
    /// The slots under the local mask, and the tokens that it shows.
    pub(super) ring: usize,
    pub(super) window: usize,
    /// Whether each token has a slot of its own in all state. Reading can then go back, and a chunk can be padded.
    pub(super) keeps_history: bool,
}

impl Layout {
    /// Takes the smallest cache that holds `wanted` tokens, or else the largest.
    pub(crate) fn new(graph: &Model, executor: &Executor, wanted: Option<usize>) -> Result<Self> {
        let suffixes = graph.signatures().iter().filter_map(|entry| entry.key()?.strip_prefix("decode"));
        let layouts = suffixes.filter(|suffix| suffix.is_empty() || suffix.starts_with("_cache_"));
        let layouts = layouts.map(|suffix| Self::with_suffix(graph, executor, suffix, wanted.unwrap_or(FREE_SLOTS)));
        let rank = |layout: &Self| {
            (layout.slots < wanted.unwrap_or(usize::MAX), layout.slots.abs_diff(wanted.unwrap_or(usize::MAX)))
        };
        let best = layouts.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(rank);
        best.ok_or_else(|| unsupported("its graph has no signature `decode`"))
    }

    fn with_suffix(graph: &Model, executor: &Executor, suffix: &str, free_slots: usize) -> Result<Self> {
        let decode = graph.signature(&format!("decode{suffix}"))?;
        let states = states(decode, executor);
        let shapes = states.iter().map(|state| Ok((state, sized(decode.input(&*state.decode_input)?, |_| free_slots))));
        let shapes = shapes.collect::<Result<Vec<_>>>()?;
        let last_size = |feed| port(decode, feed).and_then(|port| sized(port, |_| free_slots).last().copied());
        // Without a mask, the longest axis of a cache is its time.
        let slots =
            last_size(Feed::Mask).or_else(|| shapes.iter().filter_map(|(_, shape)| shape.iter().copied().max()).max());
        let slots = slots.filter(|&slots| slots > 0).ok_or_else(|| unsupported("its graph has no key/value cache"))?;

        let is_history =
            |(state, shape): &(&StateBuffer, Shape)| state.kind != StateBuffer::RECURRENT && shape.contains(&slots);
        let (ring, window) =
            (last_size(Feed::LocalMask), executor.masks.as_ref().map_or(0, |masks| masks.sliding_window as usize));
        let keeps_history = ring.is_none() && shapes.iter().all(is_history);
        let ring = ring.unwrap_or(slots).max(1);

        let is_prefill = |entry: &&EntryPoint| {
            let width = entry.key().and_then(|key| key.strip_prefix("prefill")?.strip_suffix(suffix));
            width.is_some_and(|width| width.chars().all(|letter| letter == '_' || letter.is_ascii_digit()))
        };
        let signature = |entry, free_width: usize| Signature::new(entry, &states, [free_width.min(slots), slots]);
        let prefills = graph.signatures().iter().filter(is_prefill).map(|entry| signature(entry, FREE_WIDTH));
        let (decode, prefills) = (signature(decode, 1)?, prefills.collect::<Result<_>>()?);
        if decode.width != 1 {
            return Err(unsupported("its signature `decode` takes more than one token"));
        }
        Ok(Self {
            decode,
            prefills,
            states,
            slots,
            ring,
            window: if window == 0 { ring } else { window },
            keeps_history,
        })
    }
}

impl Signature {
    fn new(entry: &EntryPoint, states: &[StateBuffer], [free_width, slots]: [usize; 2]) -> Result<Self> {
        let key = entry.key().unwrap_or_default().to_owned();
        let width =
            port(entry, Feed::Positions).map(|port| sized(port, |_| free_width).elements()).filter(|&width| width > 0);
        let width = width.ok_or_else(|| unsupported(&format!("its signature {key:?} takes no positions")))?;
        let (mut feeds, mut shapes) = (Vec::new(), Vec::new());
        for (position, port) in entry.inputs().iter().enumerate() {
            let (name, feed) = (port.name(), Feed::of(port.name()));
            if feed.is_none() && !states.iter().any(|state| name == state.decode_input || name == state.prefill_input) {
                return Err(unsupported(&format!("its signature {key:?} takes {name:?}, which is unknown")));
            }
            let is_time =
                |axis: usize| feed.is_none() || (feed == Some(Feed::Mask) && axis + 1 == port.info().shape.len());
            let shape = sized(port, |axis| if is_time(axis) { slots } else { width });
            shapes.extend((shape != port.info().shape).then_some((position, shape)));
            feeds.extend(feed.map(|feed| (position, feed)));
        }
        Ok(Self { key, width, feeds, shapes })
    }
}

/// What the metadata lists, or else each input that has an output of its name.
fn states(decode: &EntryPoint, executor: &Executor) -> Vec<StateBuffer> {
    let state = |port: &Port| {
        let listed = executor.states.iter().find(|state| state.decode_input == port.name()).cloned();
        listed.or_else(|| {
            let [prefill_input, prefill_output, decode_input, decode_output] = [port.name(); 4].map(str::to_owned);
            let is_recurrent = ["kv_cache_c_", "kv_cache_r_"].iter().any(|start| port.name().starts_with(start));
            let kind = if is_recurrent { StateBuffer::RECURRENT } else { 0 };
            decode.output(port.name()).ok().map(|_| StateBuffer {
                prefill_input,
                prefill_output,
                decode_input,
                decode_output,
                kind,
            })
        })
    };
    decode.inputs().iter().filter_map(state).collect()
}

fn port(entry: &EntryPoint, feed: Feed) -> Option<&Port> {
    entry.inputs().iter().find(|port| Feed::of(port.name()) == Some(feed))
}

/// A port's shape, with a size for each free axis.
fn sized(port: &Port, free: impl Fn(usize) -> usize) -> Shape {
    let is_free = |axis: usize| port.shape_signature().is_some_and(|sizes| sizes.get(axis) == Some(&None));
    Vec::from_iter(
        port.info().shape.iter().enumerate().map(|(axis, &size)| if is_free(axis) { free(axis) } else { size }),
    )
    .into()
}

pub(super) fn unsupported(reason: &str) -> Error {
    Error::Unsupported(format!("{reason}; export it for the CPU, with `litert-torch`"))
}
