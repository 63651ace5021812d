//! Builds the engine, and has it prepare and run.

use std::cell::RefMut;
use std::ffi::c_int;

use rulite::{Interpreter, InterpreterBuilder, InterpreterOptions, Shape, SignatureRunner};

use super::{Signature, TfLiteInterpreter, transfer};
use crate::abi::TfLiteTensor;
use crate::boundary::{Result, index, int, lock};

impl TfLiteInterpreter {
    fn engine(&self) -> Result<RefMut<'_, Option<Interpreter>>> {
        Ok(self.engine.try_borrow_mut().map_err(|_| "a kernel cannot allocate, invoke or delegate its interpreter")?)
    }

    /// The shapes that C has given the inputs, by the engine's positions for them.
    pub(super) fn input_shapes(
        &self,
        signature: &Signature,
        shape: fn(&TfLiteTensor) -> Result<Shape>,
    ) -> Result<Vec<(usize, Shape)>> {
        let (context, inputs) = (self.context(signature), self.entry_point(signature).inputs());
        inputs.iter().enumerate().map(|(at, input)| Ok((at, shape(context.tensor(int(input.tensor()))?)?))).collect()
    }

    /// Starts an interpreter of the present plan, for a signature in its present shapes.
    pub(super) fn builder(&self, signature: &Signature) -> Result<InterpreterBuilder> {
        let mut builder = self.delegated.borrow().as_ref().unwrap_or(&self.undelegated).clone();
        if let Some(key) = self.entry_point(signature).key() {
            builder = builder.signature(key);
        }
        for (position, shape) in self.input_shapes(signature, TfLiteTensor::shape)? {
            builder = builder.input_shape(position, shape);
        }
        Ok(builder)
    }

    fn build(&self, signature: &Signature) -> Result<Interpreter> {
        self.cpu.set_threads(self.main().threads.get().unwrap_or(self.threads)).map_err(rulite::Error::from)?;
        // Kept tensors go by their indices in the subgraph that is built first.
        let kept =
            InterpreterOptions::default().with_kept_tensors(self.main().kept.borrow().iter().copied().map(index));
        let first = if kept.kept_tensors().is_empty() { signature } else { self.main_signature() };
        let mut engine = self.builder(first)?.options(kept).context(&self.cpu).build()?;
        self.restore_links(&mut engine)?;
        if let Some(canceller) = &self.canceller {
            *lock(canceller) = Some(engine.canceller());
        }
        Ok(engine)
    }

    /// Lends `work` the engine, addressing a signature.
    pub(super) fn with_engine(&self, signature: &Signature, work: impl FnOnce(&mut Interpreter) -> Result) -> Result {
        let mut slot = self.engine()?;
        let engine = match &mut *slot {
            Some(engine) => engine,
            None => slot.insert(self.build(signature)?),
        };
        work(&mut *self.address(engine, signature)?)
    }

    pub(super) fn address<'a>(
        &self,
        engine: &'a mut Interpreter,
        signature: &Signature,
    ) -> Result<SignatureRunner<'a>> {
        Ok(match self.entry_point(signature).key() {
            Some(key) => engine.signature(key)?,
            None => engine.main()?,
        })
    }

    /// Drops the engine, so that the next is built from a new plan. Returns the signatures that were allocated.
    pub(super) fn drop_engine(&self) -> Result<Vec<&Signature>> {
        let mut engine = self.engine()?;
        self.contexts.iter().try_for_each(transfer::forget_results)?;
        *engine = None;
        Ok(self.allocated.iter().filter_map(|allocated| Some(&*self.signatures[allocated.take()?])).collect())
    }

    /// Has every run write a tensor of the main subgraph, even if it could be fused away.
    pub(crate) fn keep(&self, tensor: c_int) -> Result {
        let main = self.main();
        if [&main.inputs, &main.outputs, &main.variables, &*main.kept.borrow()].iter().any(|it| it.contains(&tensor)) {
            return Ok(());
        }
        main.kept.borrow_mut().push(tensor);
        let allocated = self.drop_engine()?;
        // The main subgraph waits for its next allocation.
        allocated.into_iter().filter(|it| it.subgraph != 0).try_for_each(|it| self.prepare(it))
    }

    pub(super) fn prepare(&self, signature: &Signature) -> Result {
        let (context, allocated) = (self.context(signature), &self.allocated[signature.subgraph]);
        self.with_engine(signature, |engine| {
            allocated.set(None);
            transfer::forget_results(context)?;
            engine.resize_inputs(self.input_shapes(signature, TfLiteTensor::shape)?)?;
            transfer::supply(context, engine)?;
            transfer::collect(context, engine, false)?;
            allocated.set(Some(signature.index));
            Ok(())
        })
    }

    pub(super) fn run(&self, signature: &Signature) -> Result {
        let context = self.context(signature);
        self.with_engine(signature, |engine| {
            let result = self.load_inputs(signature, engine).and_then(|()| Ok(engine.invoke()?));
            // Even a run that failed may have moved the results.
            let collected = transfer::collect(context, engine, result.is_ok());
            result.and(collected)
        })
    }

    fn load_inputs(&self, signature: &Signature, engine: &mut Interpreter) -> Result {
        let (context, mut is_resized) = (self.context(signature), false);
        for (position, input) in self.entry_point(signature).inputs().iter().enumerate() {
            context.refresh_for_readers(int(input.tensor()))?;
            let input = context.tensor(int(input.tensor()))?;
            if input.is_copied() && !input.data().is_null() {
                // Writing strings changes a shape, and needs no allocation. All shapes must change at once.
                if !std::mem::replace(&mut is_resized, true) {
                    let held =
                        |input: &TfLiteTensor| if input.data().is_null() { input.shape() } else { input.held_shape() };
                    engine.resize_inputs(self.input_shapes(signature, held)?)?;
                }
                // SAFETY: the engine has this shape already, so it only copies, and prepares no kernel in C.
                unsafe { input.with_view(|value| Ok(engine.set_input(position, value)?)) }?;
            }
        }
        transfer::supply(context, engine)
    }
}
