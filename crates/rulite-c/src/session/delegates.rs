//! When LiteRT applies delegates, applies them again, and removes them.

use std::sync::Arc;

use super::{Signature, TfLiteInterpreter};
use crate::abi::*;
use crate::boundary::{Failure, Kept, Reports, Result};
use crate::graph::{Adapter, TfLiteOpaqueContext};

impl TfLiteInterpreter {
    /// What was allocated stays so. As in LiteRT, a delegate for static shapes allocates everything.
    pub(crate) fn apply_delegate(&self, delegate: Kept<TfLiteDelegate>) -> Result {
        // SAFETY: C is giving the delegate to this interpreter.
        let is_static = unsafe { delegate.get() }.is_static();
        self.follow_resizes()?;
        let allocated = self.drop_engine()?;
        let result = self.offer(delegate).and_then(|()| {
            self.prepare_all(allocated.iter().copied()).map_err(delegate_error)?;
            let others = self.entries().filter(|entry| self.allocated[entry.subgraph].get().is_none());
            others.filter(|_| is_static).try_for_each(|entry| self.allocate(entry)).map_err(delegate_error)
        });
        self.recover(result, &allocated)
    }

    /// Applies all delegates again, if one has seen shapes that no longer hold.
    pub(super) fn follow_resizes(&self) -> Result {
        // SAFETY: the list has only delegates that C gave to this interpreter.
        let follows_shapes = |delegate: &Kept<TfLiteDelegate>| unsafe { delegate.get() }.follows_shapes();
        if !self.is_resized.get() || !self.delegates.borrow().iter().any(follows_shapes) {
            self.is_resized.set(false);
            return Ok(());
        }
        let (allocated, delegates) = (self.drop_engine()?, self.remove_delegates());
        let result = delegates.iter().try_for_each(|&delegate| self.offer(delegate));
        match &result {
            Err(failure) if failure.status != kTfLiteDelegateError => {
                // The shapes are at fault, so the delegates get another chance with the next.
                self.remove_delegates();
                self.delegates.replace(delegates);
            }
            _ => self.is_resized.set(false),
        }
        self.recover(result.and_then(|()| self.prepare_all(allocated.iter().copied())), &allocated)
    }

    /// [`invoke`](Self::invoke) on the main subgraph and, if that fails and the options ask, again without delegates.
    pub(crate) fn invoke_or_fall_back(&self) -> Result {
        let can_fall_back = self.falls_back && self.allocated[0].get().is_some() && self.main().is_delegated();
        match self.invoke(self.main_signature()) {
            Err(failure) if can_fall_back && failure.status != kTfLiteCancelled => {
                self.reporter().report(failure);
                let allocated = self.drop_engine()?;
                self.remove_delegates();
                self.prepare_all(allocated)?;
                self.invoke(self.main_signature())?;
                Err(delegate_error("the delegates have been removed, and the outputs come from the CPU".into()))
            }
            result => result,
        }
    }

    fn offer(&self, delegate: Kept<TfLiteDelegate>) -> Result {
        // SAFETY: C is giving the delegate to this interpreter, or it comes from the list of those that C gave.
        let target = unsafe { delegate.get() };
        if target.needs_shapes() {
            self.entries().try_for_each(|entry| self.propagate_shapes(entry, target.is_static()))?;
        }
        self.delegates.borrow_mut().push(delegate);
        let builder = self.delegated.take().unwrap_or_else(|| self.undelegated.clone());
        let offered = builder.delegate_now(Adapter::new(Arc::clone(&self.host), delegate)).map_err(|error| {
            self.remove_delegates();
            match error.downcast::<Failure>() {
                Ok(failure) if failure.status == kTfLiteApplicationError => *failure,
                other => delegate_error(other.map_or_else(|error| error.to_string().into(), |failure| *failure)),
            }
        });
        self.delegated.replace(Some(offered?));
        Ok(())
    }

    /// Gives every tensor the shape that follows from the inputs'.
    fn propagate_shapes(&self, signature: &Signature, must_be_static: bool) -> Result {
        match self.builder(signature)?.shapes() {
            // An operator that only the delegate has: the stored shapes must do.
            Err(rulite::Error::Unclaimed(_)) => Ok(()),
            shapes => {
                let shapes = shapes?;
                self.context(signature).adopt_shapes(|tensor| shapes[tensor].as_ref(), must_be_static)
            }
        }
    }

    fn remove_delegates(&self) -> Vec<Kept<TfLiteDelegate>> {
        self.contexts.iter().for_each(TfLiteOpaqueContext::undo_delegates);
        self.delegated.take();
        self.delegates.take()
    }

    fn prepare_all<'a>(&self, signatures: impl IntoIterator<Item = &'a Signature>) -> Result {
        signatures.into_iter().try_for_each(|signature| self.prepare(signature))
    }

    /// After a failure, leaves a working interpreter. One delegate's fault removes them all.
    fn recover(&self, result: Result, allocated: &[&Signature]) -> Result {
        if let Err(failure) = &result {
            self.drop_engine()?;
            if failure.status == kTfLiteDelegateError {
                self.remove_delegates();
            }
            self.prepare_all(allocated.iter().copied())?;
        }
        result
    }
}

fn delegate_error(failure: Failure) -> Failure {
    failure.with_status(kTfLiteDelegateError)
}
