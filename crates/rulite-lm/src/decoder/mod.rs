//! Token ids to logits: the loop around a model's graphs.

mod layout;
mod mask;

use std::fmt;

use rulite::{Interpreter, Model};

pub(crate) use self::layout::{Feed, Layout};
use self::layout::{Signature, unsupported};
use self::mask::Chunk;
use crate::{Error, LanguageModel, Result};

/// What a step costs beyond its width, in tokens of a wide chunk: it reads all the weights.
const STEP_COST: usize = 5;

/// A cache of keys and values, and the graphs that fill it. It reads only the tokens that it does not hold yet.
///
/// ```no_run
/// # let model = rulite_lm::LanguageModel::from_file("model.litertlm")?;
/// let mut decoder = model.decoder()?;
/// let logits: &[f32] = decoder.logits(&model.encode("Once upon a")?)?;
/// # Ok::<(), rulite_lm::Error>(())
/// ```
pub struct Decoder {
    pub(crate) model: LanguageModel,
    interpreter: Interpreter,
    embedders: Vec<(&'static str, Interpreter)>,
    /// The tokens in the cache. `None` if its state is of no use, and must be reset.
    held: Option<Vec<u32>>,
    logits: Vec<f32>,
}

impl Decoder {
    pub(crate) fn new(model: &LanguageModel) -> Result<Self> {
        let Layout { decode, prefills, states, .. } = &model.0.layout;
        let mut interpreter = interpreter(model, decode)?;

        // All signatures share each buffer, though a prefill may leave out the layers that no later token needs.
        let mut links = Vec::from_iter(
            states.iter().map(|state| (&*state.decode_output, Some(&*decode.key), &*state.decode_input)),
        );
        for prefill in prefills {
            let entry = model.0.graph.signature(&prefill.key)?;
            let taken = states.iter().filter(|state| entry.input(&*state.prefill_input).is_ok());
            links.extend(taken.map(|state| (&*state.decode_output, Some(&*prefill.key), &*state.prefill_input)));
            if !prefill.shapes.is_empty() {
                interpreter.signature(&prefill.key)?.resize_inputs(prefill.shapes.iter().cloned())?;
            }
        }
        interpreter.link_all(links)?;
        for prefill in prefills {
            let entry = model.0.graph.signature(&prefill.key)?;
            let given = states.iter().filter(|state| entry.output(&*state.prefill_output).is_ok());
            let links = given.map(|state| (&*state.prefill_output, Some(&*decode.key), &*state.decode_input));
            interpreter.signature(&prefill.key)?.link_all(links)?;
        }
        let embedders = model.0.embedders.iter().map(|(name, graph)| Ok((*name, embedder(model, graph)?)));
        let embedders = embedders.collect::<Result<_>>()?;
        Ok(Self { model: model.clone(), interpreter, embedders, held: Some(Vec::new()), logits: Vec::new() })
    }

    /// Has the context keep the weights as a prefill packs them. Decoding then reads those too, and not a second copy.
    pub(crate) fn pack_weights(model: &LanguageModel) -> Result<()> {
        let Layout { decode, prefills, .. } = &model.0.layout;
        interpreter(model, prefills.iter().max_by_key(|prefill| prefill.width).unwrap_or(decode)).map(drop)
    }

    /// Another decoder, with a copy of the cache.
    pub fn try_clone(&self) -> Result<Self> {
        let mut clone = Self::new(&self.model)?;
        for state in self.model.0.layout.states.iter().filter(|_| !self.tokens().is_empty()) {
            clone.interpreter.set_input(&*state.decode_input, self.interpreter.input_tensor(&*state.decode_input)?)?;
        }
        clone.held = Some(self.tokens().to_vec());
        Ok(clone)
    }

    /// The tokens that the cache holds.
    pub fn tokens(&self) -> &[u32] {
        self.held.as_deref().unwrap_or_default()
    }

    /// Makes the cache hold just these tokens.
    pub fn read(&mut self, tokens: &[u32]) -> Result<()> {
        self.read_while(tokens, &mut || true)
    }

    /// The score of each token of the vocabulary to come after these.
    pub fn logits(&mut self, tokens: &[u32]) -> Result<&[f32]> {
        self.logits_while(tokens, &mut || true).map(|logits| &*logits)
    }

    pub(crate) fn logits_while(&mut self, tokens: &[u32], goes_on: &mut dyn FnMut() -> bool) -> Result<&mut [f32]> {
        let empty =
            || Error::Invalid("the prompt is empty, and the model has no start token; give it some text".to_owned());
        let ((last, earlier), model) = (tokens.split_last().ok_or_else(empty)?, self.model.clone());
        self.check(tokens)?;
        self.read_while(earlier, goes_on)?;
        self.step(&model.0.layout.decode, &[*last], goes_on)?;

        // Exporters round the vocabulary up, with ids that stand for nothing.
        let logits = self.interpreter.output::<f32>("logits")?;
        self.logits.clear();
        self.logits.extend(&logits[..logits.len().min(model.vocabulary_size())]);
        Ok(&mut self.logits)
    }

    pub(crate) fn check(&self, tokens: &[u32]) -> Result<()> {
        let (limit, vocabulary) = (self.model.context_length(), self.model.vocabulary_size());
        match tokens.iter().find(|&&id| id as usize >= vocabulary) {
            Some(id) => Err(Error::Invalid(format!("there is no token {id}; the vocabulary has {vocabulary}"))),
            None if tokens.len() > limit => Err(Error::PromptTooLong { tokens: tokens.len(), limit }),
            None => Ok(()),
        }
    }

    fn read_while(&mut self, tokens: &[u32], goes_on: &mut dyn FnMut() -> bool) -> Result<()> {
        self.check(tokens)?;
        let model = self.model.clone();
        let layout = &model.0.layout;
        let shared = self.tokens().iter().zip(tokens).take_while(|(held, token)| held == token).count();
        match &mut self.held {
            Some(held) if layout.keeps_history || shared == held.len() => held.truncate(shared),
            held => {
                self.interpreter.reset_variables();
                *held = Some(Vec::new());
            }
        }
        while let rest @ [_, ..] = &tokens[self.tokens().len()..] {
            // A chunk that overhung the cache would be written further back, over other tokens.
            let room = if layout.keeps_history { layout.slots - self.tokens().len() } else { rest.len() };
            let usable = layout.prefills.iter().filter(|prefill| prefill.width <= room);
            let cost = |signature: &&Signature| (signature.width + STEP_COST) * 1024 / signature.width.min(rest.len());
            let signature = usable.chain([&layout.decode]).min_by_key(cost).unwrap_or(&layout.decode);
            self.step(signature, &rest[..signature.width.min(rest.len())], goes_on)?;
        }
        Ok(())
    }

    /// Adds at most a signature's width of tokens to the cache.
    fn step(&mut self, signature: &Signature, tokens: &[u32], goes_on: &mut dyn FnMut() -> bool) -> Result<()> {
        let (layout, chunk) =
            (&self.model.0.layout, Chunk { start: self.tokens().len(), len: tokens.len(), width: signature.width });
        let (start, end) = (chunk.start as i32, (chunk.start + chunk.len) as i32);
        let mut runner = self.interpreter.signature(&signature.key)?;
        for &(input, feed) in &signature.feeds {
            match feed {
                Feed::Tokens => fill(runner.input_mut(input)?, tokens.iter().map(|id| id.cast_signed())),
                Feed::Positions => fill(runner.input_mut(input)?, start..end),
                Feed::Parameters => fill(runner.input_mut(input)?, [start, end, end]),
                Feed::Mask => chunk.causal(runner.input_tensor_mut(input)?)?,
                Feed::LocalMask => chunk.local(runner.input_tensor_mut(input)?, layout.ring, layout.window)?,
                Feed::Embeddings(name) => {
                    let embedder = self.embedders.iter_mut().find(|embedder| embedder.0 == name);
                    let (_, embedder) =
                        embedder.ok_or_else(|| unsupported(&format!("only its prefill has an {name}")))?;
                    embed(embedder, tokens, runner.input_tensor_mut(input)?.into_bytes(), chunk.width)?;
                }
            }
        }
        let ran = runner.invoke_while(goes_on);
        match &mut self.held {
            Some(held) if ran.is_ok() => held.extend(tokens),
            // The step may have changed some layers' state, and not others'.
            held if !layout.keeps_history => *held = None,
            _ => {}
        }
        Ok(ran?)
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("tokens", &self.tokens().len()).finish_non_exhaustive()
    }
}

fn interpreter(model: &LanguageModel, signature: &Signature) -> Result<Interpreter> {
    let builder = model.builder_for(&model.0.graph)?.signature(&signature.key);
    Ok(signature.shapes.iter().fold(builder, |builder, (input, shape)| builder.input_shape(*input, shape)).build()?)
}

/// The values, and then zeros.
fn fill(input: &mut [i32], values: impl IntoIterator<Item = i32>) {
    input.iter_mut().zip(values.into_iter().chain(std::iter::repeat(0))).for_each(|(slot, value)| *slot = value);
}

/// An interpreter for the signature that takes one token. Looking rows up one by one costs nothing beside a step.
fn embedder(model: &LanguageModel, graph: &Model) -> Result<Interpreter> {
    let mut entries = graph.signatures().iter().chain([graph.main()]);
    let entry = entries.find(|entry| matches!(entry.inputs(), [ids] if ids.info().shape.elements() == 1));
    let key = entry.ok_or_else(|| unsupported("its embedder has no signature for one token"))?.key();
    Ok(key.into_iter().fold(model.builder_for(graph)?, |builder, key| builder.signature(key)).build()?)
}

fn embed(embedder: &mut Interpreter, tokens: &[u32], rows: &mut [u8], width: usize) -> Result<()> {
    rows.fill(0);
    for (row, token) in rows.chunks_mut((rows.len() / width).max(1)).zip(tokens) {
        embedder.input_mut(0)?.fill(token.cast_signed());
        embedder.invoke()?;
        let embedding = embedder.output_tensor(0)?.bytes();
        if embedding.len() != row.len() {
            return Err(unsupported("its embedder's rows are not as long as its graph's"));
        }
        row.copy_from_slice(embedding);
    }
    Ok(())
}
