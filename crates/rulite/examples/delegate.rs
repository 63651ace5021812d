//! The least that a delegate needs: this one takes lone float32 PRELU nodes with one slope for each channel.
//!
//! `cargo run --example delegate -- MODEL`

use rulite::delegate::{Candidates, Delegate, DelegateKernel, DelegateResult, Invocation, Node, Subset};
use rulite::{Builtin, DType, Interpreter, Model};

struct PreluDelegate;

impl Delegate for PreluDelegate {
    fn name(&self) -> &str {
        "prelu"
    }

    fn claim(&self, candidates: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
        let suits = |node: &Node| {
            let [Some(_), Some(slopes)] = node.inputs[..] else { return false };
            let slopes = &candidates.tensors()[slopes];
            node.op == Builtin::Prelu.into() && slopes.info.dtype == DType::F32 && slopes.constant.is_some()
        };
        let suitable: Vec<_> = candidates.nodes().filter(|(_, node)| suits(node)).map(|(index, _)| index).collect();
        let subsets = candidates.preview(&suitable).into_iter();
        Ok(subsets.filter(|subset| subset.delegated && subset.nodes.len() == 1).flat_map(|it| it.nodes).collect())
    }

    fn kernel(&self, subset: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
        let ([node], [_], [_]) = (subset.nodes(), subset.inputs(), subset.outputs()) else {
            return Err("it runs one node, from one input to one output".into());
        };
        let slopes = node.inputs[1].and_then(|slopes| subset.tensors()[slopes].view()).ok_or("no slopes")?;
        if slopes.shape().last() != Some(&slopes.shape().elements()) {
            return Err("the slopes vary along more than the channels".into());
        }
        Ok(Box::new(Prelu { slopes: slopes.data()?.to_vec() }))
    }
}

struct Prelu {
    slopes: Vec<f32>,
}

impl DelegateKernel for Prelu {
    fn prepare(&mut self, subset: &mut Subset) -> DelegateResult {
        // The output's shape has been propagated already. An error here only sends the node back to the CPU.
        match subset.shape(subset.inputs()[0]).and_then(|shape| shape.last()) {
            Some(&channels) if channels == self.slopes.len() => Ok(()),
            _ => Err("there is not one slope for each channel".into()),
        }
    }

    fn invoke(&mut self, invocation: &mut Invocation<'_>) -> DelegateResult {
        let (input, output) = (invocation.input(0)?.data::<f32>()?, invocation.output(0)?.into_data::<f32>()?);
        for ((y, &x), slope) in output.iter_mut().zip(input).zip(self.slopes.iter().cycle()) {
            *y = if x >= 0.0 { x } else { slope * x };
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::from_file(std::env::args_os().nth(1).ok_or("give the path of a model")?)?;
    let mut interpreter = Interpreter::builder(&model).delegate(PreluDelegate).build()?;
    interpreter.invoke()?;
    interpreter.delegate_failures().iter().for_each(|failure| println!("{failure}"));
    let steps = interpreter.profile();
    let delegated = steps.iter().filter(|step| step.operator == "delegate prelu").count();
    println!("{delegated} of {} steps ran on the delegate", steps.len());
    Ok(())
}
