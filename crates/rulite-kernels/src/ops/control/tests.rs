//! The operators without an interpreter: subgraphs are closures.

use rulite_graph::internal::Subgraph;
use rulite_graph::options::{
    CallOnceOptions, IfOptions, Options, StablehloCaseOptions, VarHandleOptions, WhileOptions,
};
use rulite_graph::{Builtin, TensorDef};
use rulite_tensor::{Bool, DType, Shape, Tensor, TensorInfo, TensorView};

use crate::internal::{Argument, ResourceStore, Resources, Subgraphs, Update};
use crate::{Result, Standalone};

type Function = Box<dyn FnMut(&[TensorView<'_>]) -> Vec<Tensor>>;

#[derive(Default)]
struct Functions {
    list: Vec<(Subgraph, Function)>,
    resources: ResourceStore,
    calls: usize,
}

impl Functions {
    fn with(
        mut self,
        inputs: &[DType],
        outputs: &[DType],
        function: impl FnMut(&[TensorView<'_>]) -> Vec<Tensor> + 'static,
    ) -> Self {
        let mut subgraph = Subgraph::default();
        subgraph.tensors = inputs.iter().chain(outputs).map(|&dtype| TensorDef::new("", dtype.into())).collect();
        subgraph.inputs = (0..inputs.len()).collect();
        subgraph.outputs = (inputs.len()..subgraph.tensors.len()).collect();
        self.list.push((subgraph, Box::new(function)));
        self
    }

    fn run(
        &mut self,
        op: Builtin,
        options: impl Into<Options>,
        inputs: &[Tensor],
        outputs: &[DType],
    ) -> Result<Vec<Tensor>> {
        let node = inputs.iter().cloned().fold(Standalone::new(op, options)?, Standalone::input);
        outputs.iter().copied().fold(node, Standalone::output).run_with(self)
    }
}

impl Subgraphs for Functions {
    fn definition(&self, subgraph: usize) -> Result<&Subgraph> {
        Ok(&self.list[subgraph].0)
    }

    fn prepare(&mut self, subgraph: usize, _: &[&TensorInfo], _: &[Update]) -> Result<Vec<Option<Shape>>> {
        Ok(vec![None; self.list[subgraph].0.outputs.len()])
    }

    fn call(
        &mut self,
        subgraph: usize,
        arguments: &mut [Argument<'_>],
        updates: &[Update],
        receive: &mut dyn FnMut(usize, TensorView<'_>) -> Result<()>,
    ) -> Result<()> {
        self.calls += 1;
        let results = self.list[subgraph].1(&Vec::from_iter(arguments.iter().filter_map(Argument::view)));
        results.iter().enumerate().try_for_each(|(index, result)| match updates.iter().find(|it| it.result == index) {
            Some(update) => arguments[update.argument].assign(result.view()),
            None => receive(index, result.view()),
        })
    }

    fn resources(&mut self) -> &mut dyn Resources {
        &mut self.resources
    }
}

fn ints(values: &[i32]) -> Tensor {
    Tensor::from_slice([values.len()], values).unwrap()
}

fn longs(values: &[i64]) -> Tensor {
    Tensor::from_slice([values.len()], values).unwrap()
}

fn words(values: &[&str]) -> Tensor {
    Tensor::from_strings([values.len()], values).unwrap()
}

fn flag(value: bool) -> Tensor {
    Tensor::from_slice([], &[Bool::from(value)]).unwrap()
}

#[test]
fn a_loop_may_swap_and_grow_what_it_carries() {
    const CARRIED: &[DType] = &[DType::I32, DType::String, DType::String];
    let mut functions = Functions::default()
        .with(CARRIED, &[DType::Bool], |values| vec![flag(values[0].shape()[0] < 3)])
        .with(CARRIED, CARRIED, |values| {
            let longer = [values[0].data().unwrap(), &[7]].concat();
            vec![ints(&longer), values[2].to_tensor().unwrap(), values[1].to_tensor().unwrap()]
        });
    let (a, b) = (words(&["a"]), words(&["bb", "c"]));
    for (why, start, expected) in [
        ("no round", ints(&[1, 2, 3]), [ints(&[1, 2, 3]), a.clone(), b.clone()]),
        ("an even number", ints(&[1]), [ints(&[1, 7, 7]), a.clone(), b.clone()]),
        ("an odd number", ints(&[]), [ints(&[7, 7, 7]), b.clone(), a.clone()]),
    ] {
        let options = WhileOptions { cond_subgraph_index: 0, body_subgraph_index: 1, ..Default::default() };
        assert_eq!(
            functions.run(Builtin::While, options, &[start, a.clone(), b.clone()], CARRIED).unwrap(),
            expected,
            "{why}"
        );
    }
}

#[test]
fn the_selector_chooses_a_branch() {
    let constant = |functions: Functions, value| functions.with(&[], &[DType::I32], move |_| vec![ints(&[value])]);
    let mut functions = (0..3).fold(Functions::default(), constant);
    let if_else = (
        Builtin::If,
        Options::from(IfOptions { then_subgraph_index: 1, else_subgraph_index: 0, ..Default::default() }),
    );
    let case = (
        Builtin::StablehloCase,
        StablehloCaseOptions { branch_subgraph_indices: vec![0, 1, 2], ..Default::default() }.into(),
    );
    for (why, (op, options), selector, expected) in [
        ("true", &if_else, flag(true), Some(1)),
        ("false", &if_else, flag(false), Some(0)),
        ("a number is no condition", &if_else, ints(&[1]), None),
        ("an index in range", &case, ints(&[1]), Some(1)),
        ("one past the end takes the last", &case, ints(&[3]), Some(2)),
        ("so does a negative one", &case, ints(&[-1]), Some(2)),
        ("two indices", &case, ints(&[0, 1]), None),
    ] {
        let outputs = functions.run(*op, options.clone(), &[selector], &[DType::I32]);
        assert_eq!(outputs.ok(), expected.map(|value| vec![ints(&[value])]), "{why}");
    }
    let error = functions.run(if_else.0, if_else.1, &[flag(true)], &[DType::F32]).unwrap_err();
    assert_eq!(error.to_string(), "output 0 of subgraph 1 must be float32");
}

#[test]
fn an_initializer_runs_once_until_the_resources_are_reset() {
    let mut functions = Functions::default().with(&[], &[], |_| Vec::new());
    for (reset, calls) in [(false, 1), (false, 1), (true, 2)] {
        if reset {
            functions.resources.reset();
        }
        functions
            .run(Builtin::CallOnce, CallOnceOptions { init_subgraph_index: 0, ..Default::default() }, &[], &[])
            .unwrap();
        assert_eq!(functions.calls, calls);
    }
}

#[test]
fn variables_of_one_name_are_one_variable() {
    let mut functions = Functions::default();
    let [first, again, other] = ["v", "v", "w"].map(|name| {
        let options = VarHandleOptions { container: String::new(), shared_name: name.to_owned(), ..Default::default() };
        functions.run(Builtin::VarHandle, options, &[], &[DType::Resource]).unwrap().remove(0)
    });
    for value in [ints(&[1]), ints(&[2, 3])] {
        functions.run(Builtin::AssignVariable, Options::None, &[first.clone(), value], &[]).unwrap();
    }
    let mut read = |handle, dtype| functions.run(Builtin::ReadVariable, Options::None, &[handle], &[dtype]).ok();
    assert_eq!(read(again, DType::I32), Some(vec![ints(&[2, 3])]));
    assert_eq!(read(first, DType::F32), None, "it has another type");
    assert_eq!(read(other, DType::I32), None, "it has no value");
}

#[test]
fn a_table_keeps_its_first_import_and_the_first_of_equal_keys() {
    let mut functions = Functions::default();
    let mut run = |op, inputs: &[Tensor], outputs: &[DType]| functions.run(op, Options::None, inputs, outputs).ok();
    let by_word = [ints(&[0]), words(&["b", "?", "a"]), longs(&[-1])];
    assert_eq!(run(Builtin::HashtableFind, &by_word, &[DType::I64]), None, "it has not been filled");

    run(Builtin::HashtableImport, &[ints(&[0]), words(&["b", "a", "b"]), longs(&[1, 2, 3])], &[]).unwrap();
    run(Builtin::HashtableImport, &[ints(&[0]), words(&["?"]), longs(&[9])], &[]).unwrap();
    assert_eq!(run(Builtin::HashtableFind, &by_word, &[DType::I64]), Some(vec![longs(&[1, -1, 2])]));
    assert_eq!(run(Builtin::HashtableSize, &[ints(&[0])], &[DType::I64]), Some(vec![longs(&[2])]));

    run(Builtin::HashtableImport, &[ints(&[1]), longs(&[5, -5]), words(&["p", "n"])], &[]).unwrap();
    let mut by_number =
        |table| run(Builtin::HashtableFind, &[ints(&[table]), longs(&[-5, 0]), words(&["?"])], &[DType::String]);
    assert_eq!(by_number(1), Some(vec![words(&["n", "?"])]));
    assert_eq!(by_number(0), None, "its keys are strings");
}
