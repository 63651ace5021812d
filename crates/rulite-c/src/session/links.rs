//! Linked state. The engine makes the link, and the inputs that share a buffer there share their memory here.

use std::ffi::c_int;

use rulite::{Interpreter, Port};

use super::{Signature, TfLiteInterpreter, transfer};
use crate::abi::TfLiteTensor;
use crate::boundary::{Result, index};
use crate::tensor::Mirror;

/// A signature's position among the interpreter's, and a tensor.
type End = (usize, c_int);

/// From an output to an input.
pub(super) type Link = [End; 2];

impl TfLiteInterpreter {
    pub(crate) fn link(&self, (from, output): (&Signature, c_int), (to, input): (&Signature, c_int)) -> Result {
        if [from, to].iter().any(|signature| self.allocated[signature.subgraph].get().is_none()) {
            return Err("tensors are not allocated; allocate those of both signatures before linking".into());
        }
        let link = [(from.index, output), (to.index, input)];
        let [output, input] = [self.mirror(link[0])?, self.mirror(link[1])?];
        if output.is_custom() && !output.is_linked() {
            return Err("the output has a custom allocation; give that to the input instead".into());
        }
        if !input.is_shared() || input.is_constant() {
            return Err("the input is dynamic or marked read-only, so runs cannot work in its memory".into());
        }
        // The link starts from what the input holds now.
        self.with_engine(to, |engine| transfer::supply(self.context(to), engine))?;
        self.with_engine(from, |engine| self.make_link(engine, link))?;
        self.links.borrow_mut().push(link);
        let ends = self.links.borrow().concat();
        // Results may have moved.
        ends.iter().try_for_each(|end| transfer::forget_results(self.context(&self.signatures[end.0])))?;
        for &end in &ends {
            let (signature, mirror) = (&self.signatures[end.0], self.mirror(end)?);
            mirror.mark_linked();
            self.with_engine(signature, |engine| {
                let is_input = self.context(signature).inputs.contains(&end.1);
                if is_input && engine.tensor_memory(index(end.1))?.bytes().as_ptr() == input.data().cast() {
                    mirror.lie_with(input);
                }
                Ok(())
            })?;
        }
        let allocated = ends.iter().filter_map(|end| self.allocated[self.signatures[end.0].subgraph].get());
        let mut allocated = Vec::from_iter(allocated);
        allocated.sort_unstable();
        allocated.dedup();
        allocated.into_iter().try_for_each(|signature| self.prepare(&self.signatures[signature]))
    }

    /// Gives a new engine the links of the last.
    pub(super) fn restore_links(&self, engine: &mut Interpreter) -> Result {
        let links = self.links.borrow().clone();
        for link in links {
            for (signature, _) in link {
                let (signature, shape) = (&self.signatures[signature], TfLiteTensor::shape);
                self.address(engine, signature)?.resize_inputs(self.input_shapes(signature, shape)?)?;
            }
            self.make_link(&mut *self.address(engine, &self.signatures[link[0].0])?, link)?;
            // Before any output is shown where the buffer is.
            let target = &self.signatures[link[1].0];
            transfer::supply(self.context(target), &mut *self.address(engine, target)?)?;
        }
        Ok(())
    }

    /// `engine` addresses the output's signature.
    fn make_link(&self, engine: &mut Interpreter, [(_, output), (to, input)]: Link) -> Result {
        let position = |ports: &[Port], tensor| {
            ports.iter().position(|port| port.tensor() == index(tensor)).ok_or("the tensor is no input or output")
        };
        let (output, target) =
            (position(engine.entry_point().outputs(), output)?, self.entry_point(&self.signatures[to]));
        Ok(engine.link_to(output, target.key(), position(target.inputs(), input)?)?)
    }

    fn mirror(&self, (signature, tensor): End) -> Result<&Mirror> {
        self.context(&self.signatures[signature]).tensor(tensor)
    }
}
