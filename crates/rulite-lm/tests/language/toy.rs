//! The toy model. Its next token follows from a sum over its cache, so that any slot that is wrong shows.

use rulite::FilePart;
use rulite::internal::schema::{Builtin, ModelWriter, Options, Subgraph, Tensor, TensorType};
use rulite_lm::{Container, LanguageModel, Result};
use serde_json::json;

use crate::writing::{Section, compressed, container, field, number};

pub(crate) const SLOTS: usize = 96;
pub(crate) const STOP: u32 = 3;
const SUMS: usize = 61;

const PIECES: [&str; 20] = [
    "<s>", "<u>", "<a>", "<e>", "<0xC3>", "<0xA9>", "\x1b", "<unk>", "\n", "a", "b", "c", "d", "e", "f", "g", "h", "i",
    "ab", "▁",
];

pub(crate) const TEMPLATE: &str = "{% for m in messages %}{% if m.content == 'bad' %}{{ raise_exception('no bad words') }}{% endif %}\
    <{{ 'a' if m.role == 'assistant' else 'u' }}>{{ m.content }}<e>{% endfor %}{% if add_generation_prompt %}<a>{% endif %}";

fn likeliest(sum: usize) -> u32 {
    [4, 6, 9, 10, 11, 12, 9, 10, 13, 14, 15, STOP][sum % 12]
}

/// The greedy choice after these tokens. A model that is `recurrent` also counts all that it was ever given.
pub(crate) fn next(ids: &[u32], recurrent: bool) -> u32 {
    let sum: usize = ids
        .iter()
        .zip(1..)
        .map(|(&id, weight)| id as usize * weight + usize::from(recurrent) * (id as usize + 1))
        .sum();
    if ids.last() == Some(&4) { 5 } else { likeliest(sum % SUMS) }
}

/// The greedy answer, without its stop.
pub(crate) fn answer(prompt: &[u32]) -> Vec<u32> {
    let mut ids = prompt.to_vec();
    while let id = next(&ids, false)
        && id != STOP
    {
        ids.push(id);
    }
    ids.split_off(prompt.len())
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Design {
    pub(crate) recurrent: bool,
    pub(crate) embedded: bool,
}

type Ports = Vec<(&'static str, i32)>;

fn signature(Design { recurrent, embedded }: Design, width: i32, slots: i32) -> (Subgraph, Ports, Ports) {
    let (mut graph, floats, ints) = (
        Subgraph::default(),
        |shape: &[i32]| Tensor::new(TensorType::Float32, shape),
        |shape: &[i32]| Tensor::new(TensorType::Int32, shape),
    );
    let [given, positions, mask, cache] = [
        if embedded { floats(&[width]) } else { ints(&[width]) },
        ints(&[width]),
        floats(&[width, slots]),
        floats(&[slots]),
    ]
    .map(|it| graph.input(it));
    let mut inputs = vec![
        (if embedded { "embeddings" } else { "tokens" }, given),
        ("input_pos", positions),
        ("mask", mask),
        ("kv_cache_k_0", cache),
    ];
    let [zero, one, sums] = [0, 1, SUMS as i32].map(|value| graph.tensor(Tensor::constant(&[1], &[value])));
    let (axes, unit) = (graph.tensor(Tensor::constant(&[2], &[0, 1])), graph.tensor(Tensor::constant(&[1], &[1f32])));
    let state = recurrent.then(|| graph.input(floats(&[1])));
    let weights = graph.tensor(Tensor::constant(&[slots], &Vec::from_iter((1..=slots).map(|weight| weight as f32))));
    let [by_sum, by_last] =
        [(SUMS, 2.0, likeliest as fn(usize) -> u32), (PIECES.len(), 99.0, |last| if last == 4 { 5 } else { 99 })].map(
            |(rows, score, best)| {
                let scores = (0..rows).flat_map(|row| {
                    (0..20).map(move |id| {
                        if id == best(row) {
                            score
                        } else if id == 5 {
                            -9.0
                        } else {
                            0f32
                        }
                    })
                });
                graph.tensor(Tensor::constant(&[rows as i32, 20], &Vec::from_iter(scores)))
            },
        );

    let mut op = |code, inputs: &[i32], result| graph.apply(code, inputs, Options::None, result);
    let (values, start) =
        (op(Builtin::Cast, &[given], floats(&[width])), op(Builtin::Slice, &[positions, zero, one], ints(&[1])));
    let updated = op(Builtin::DynamicUpdateSlice, &[cache, values, start], floats(&[slots]));
    let mut outputs = vec![("kv_cache_k_0", updated)];
    if let Some(state) = state {
        let raised = op(Builtin::Add, &[values, unit], floats(&[width]));
        let total = op(Builtin::Sum, &[raised, zero], floats(&[]));
        inputs.push(("kv_cache_r_0", state));
        outputs.push(("kv_cache_r_0", op(Builtin::Add, &[state, total], floats(&[1]))));
    }
    if width == 1 {
        let row = || floats(&[1, slots]);
        let raised = op(Builtin::Add, &[mask, unit], row());
        let open = op(Builtin::Relu, &[raised], row());
        let terms =
            [updated, weights].into_iter().fold(open, |terms, factor| op(Builtin::Mul, &[terms, factor], row()));
        let sum = op(Builtin::Sum, &[terms, axes], floats(&[]));
        let sum = outputs.get(1).map_or(sum, |state| op(Builtin::Add, &[sum, state.1], floats(&[1])));
        let (sum, last) = (op(Builtin::Cast, &[sum], ints(&[])), op(Builtin::Cast, &[values], ints(&[1])));
        let sum = op(Builtin::FloorMod, &[sum, sums], ints(&[1]));
        let scores = [[by_sum, sum], [by_last, last]].map(|inputs| op(Builtin::Gather, &inputs, floats(&[1, 20])));
        outputs.push(("logits", op(Builtin::Add, &scores, floats(&[1, 20]))));
    }
    graph.outputs = outputs.iter().map(|output| output.1).collect();
    (graph, inputs, outputs)
}

/// Each signature comes as its key, its width and its slots.
pub(crate) fn graph_of(design: Design, signatures: &[(&str, i32, usize)]) -> Vec<u8> {
    let built = Vec::from_iter(signatures.iter().map(|&(_, width, slots)| signature(design, width, slots as i32)));
    let mut writer = ModelWriter::new(built.iter().map(|built| built.0.clone()));
    for (((key, ..), (_, inputs, outputs)), index) in signatures.iter().zip(&built).zip(0..) {
        writer = writer.signature(key, index, inputs, outputs);
    }
    writer.finish()
}

pub(crate) fn graph(design: Design) -> Vec<u8> {
    graph_of(design, &[("prefill_4", 4, SLOTS), ("prefill_20", 20, SLOTS), ("decode", 1, SLOTS)])
}

pub(crate) fn embedder() -> Vec<u8> {
    let mut graph = Subgraph::default();
    let (ids, rows) =
        (graph.input(Tensor::new(TensorType::Int32, &[1, 1])), graph.output(Tensor::new(TensorType::Float32, &[1, 1])));
    graph.node(Builtin::Cast, &[ids], &[rows], Options::None);
    ModelWriter::new([graph]).signature("embedder", 0, &[("token_ids", ids)], &[("embeddings", rows)]).finish()
}

/// Those that the model knows, and then the other bytes.
fn pieces() -> impl Iterator<Item = String> {
    let bytes = (0..=u8::MAX).map(|byte| format!("<0x{byte:02X}>")).filter(|piece| !PIECES.contains(&piece.as_str()));
    PIECES.map(str::to_owned).into_iter().chain(bytes)
}

fn hugging_face() -> Vec<u8> {
    let special = |id: usize| json!({"id": id, "content": PIECES[id], "single_word": false, "lstrip": false, "rstrip": false, "normalized": false, "special": true});
    let vocabulary =
        serde_json::Map::from_iter(pieces().zip(0..).map(|(piece, id)| (piece.replace('▁', " "), json!(id))));
    let tokenizer = json!({
        "version": "1.0", "added_tokens": ([0, 1, 2, 3].map(special)),
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "unk_token": "<unk>", "byte_fallback": true, "vocab": vocabulary, "merges": [["a", "b"]]},
    });
    compressed(&tokenizer.to_string())
}

pub(crate) fn sentence_piece() -> Vec<u8> {
    let kinds = [3, 4, 4, 4, 6, 6, 1, 2].into_iter().chain([1; 12]).chain([6; 254]);
    let pieces = pieces().zip(kinds).flat_map(|(piece, kind)| field(1, [field(1, piece), number(3, kind)].concat()));
    // Pairs are merged, with bytes to fall back on and the ids of `<unk>`, `<s>` and no `</s>`. Spaces stay as they are.
    let (trainer, normalizer) = (
        [number(3, 2), vec![0x98, 2, 1, 0xC0, 2, 7, 0xC8, 2, 0, 0xD0, 2, 0x7F]].concat(),
        [field(1, "identity"), number(3, 0), number(4, 0)].concat(),
    );
    pieces.chain(field(2, trainer)).chain(field(3, normalizer)).collect()
}

/// The start token, a stop as ids, and one as text that holds it.
pub(crate) fn metadata(template: &str) -> Vec<u8> {
    [
        field(1, field(2, "<s>")),
        field(2, field(1, field(1, [STOP as u8]))),
        field(2, field(2, "c<e>\n")),
        field(7, template),
    ]
    .concat()
}

pub(crate) fn sections(metadata: Vec<u8>, graph: Vec<u8>) -> Vec<Section> {
    vec![(5, "", metadata), (6, "", hugging_face()), (3, "tf_lite_prefill_decode", graph)]
}

pub(crate) fn file() -> Vec<u8> {
    container(&sections(metadata(TEMPLATE), graph(Design::default())))
}

pub(crate) fn load(file: Vec<u8>) -> Result<LanguageModel> {
    LanguageModel::builder().threads(1).from_container(&Container::new(&FilePart::from_bytes(file))?)
}

pub(crate) fn with_metadata(metadata: Vec<u8>) -> LanguageModel {
    load(container(&sections(metadata, graph(Design::default())))).unwrap()
}

pub(crate) fn model() -> LanguageModel {
    load(file()).unwrap()
}
