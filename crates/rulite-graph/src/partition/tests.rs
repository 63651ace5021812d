use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use rulite_schema::Options;
use rulite_tensor::{Tensor, TensorInfo};

use super::*;
use crate::rewrite::Evaluate;
use crate::{Graph, TensorDef};

/// Tensor 0 is the input, and node `n` computes tensor `n + 1` from the listed ones. The last tensor is the output.
fn subgraph(nodes: &[(Builtin, &[usize])]) -> Subgraph {
    let node = |(index, &(op, inputs)): (usize, &(Builtin, &[usize]))| Node {
        inputs: inputs.iter().copied().map(Some).collect(),
        outputs: vec![index + 1],
        sources: vec![index],
        ..Node::new(op, Options::default())
    };
    Subgraph {
        tensors: vec![TensorDef::new("", TensorInfo::new(DType::F32, [1])); nodes.len() + 1],
        nodes: nodes.iter().enumerate().map(node).collect(),
        inputs: vec![0],
        outputs: vec![nodes.len()],
        ..Subgraph::default()
    }
}

fn claim_add(graph: &Subgraph, clustering: bool) -> Vec<NodeSubset> {
    graph.partition(|node| graph.nodes[node].op == Builtin::Add.into(), clustering)
}

#[test]
fn clustering_moves_nodes_unless_something_orders_them() {
    let plain = subgraph(&[(Builtin::Add, &[0]), (Builtin::Mul, &[0]), (Builtin::Add, &[0])]);
    let changed = |change: fn(&mut Subgraph)| {
        let mut graph = plain.clone();
        change(&mut graph);
        graph
    };
    let (moved, kept): (&[&[usize]], &[&[usize]]) = (&[&[0, 2], &[1]], &[&[0], &[1], &[2]]);
    for (why, graph, clustering, expected) in [
        ("independent nodes", plain.clone(), true, moved),
        ("clustering is off", plain.clone(), false, kept),
        ("a control edge", changed(|graph| graph.control_edges = Some(vec![(1, 2)])), true, kept),
        ("a shared resource", changed(|graph| graph.tensors[0].info.dtype = DType::Resource), true, kept),
        ("a shared variable", changed(|graph| graph.tensors[0].is_variable = true), true, kept),
        ("no nodes", subgraph(&[]), true, &[]),
    ] {
        let nodes: Vec<_> = claim_add(&graph, clustering).into_iter().map(|subset| subset.nodes).collect();
        assert_eq!(nodes, expected, "{why}");
    }
}

#[test]
fn an_extracted_subset_has_only_its_own_tensors() {
    let graph = subgraph(&[(Builtin::Mul, &[0]), (Builtin::Add, &[1]), (Builtin::Add, &[2, 1])]);
    let (part, old_indices) = graph.extract(&[1, 2], &[1], &[3]);
    assert_eq!((old_indices, part.inputs, part.outputs), (vec![1, 3, 2], vec![0], vec![1]));
    assert_eq!(part.nodes[1].inputs, [Some(2), Some(0)]);
}

/// Owns every node, and evaluates each to a zero.
struct Zeros;

impl Evaluate for Zeros {
    fn is_own(&self, _: &Node) -> bool {
        true
    }

    fn accepts(&self, _: &Node, _: &[TensorDef]) -> bool {
        true
    }

    fn is_exact(&self) -> bool {
        false
    }

    fn evaluate(&self, _: &Node, _: &[TensorDef], _: usize) -> Option<Vec<Tensor>> {
        Some(vec![Tensor::from_slice([1], &[0f32]).ok()?])
    }
}

#[test]
fn control_edges_follow_their_nodes_when_weights_are_folded() {
    let mut main = subgraph(&[(Builtin::Dequantize, &[0]), (Builtin::Mul, &[1]), (Builtin::Add, &[2])]);
    (main.tensors[0], main.inputs) = (Tensor::from_slice([1], &[1i8]).unwrap().into(), Vec::new());
    main.control_edges = Some(vec![(0, 1), (1, 2)]);
    let plain = Graph::default().with_main(main).with_plain_weights(&Zeros, &|_, _| false);
    assert_eq!((plain.subgraphs[0].nodes.len(), &plain.subgraphs[0].control_edges), (2, &Some(vec![(0, 1)])));
}

/// ADD is claimed, and WHILE has side effects.
fn random_subgraphs() -> impl Strategy<Value = Subgraph> {
    let op = prop_oneof![4 => Just(Builtin::Add), 3 => Just(Builtin::Mul), 1 => Just(Builtin::While)];
    (vec((op, vec(any::<Index>(), 0..3)), 1..30), vec(any::<(Index, Index)>(), 0..4)).prop_map(|(nodes, edges)| {
        let picked = |(node, (_, picks)): (usize, &(_, Vec<Index>))| picks.iter().map(|i| i.index(node + 1)).collect();
        let inputs: Vec<Vec<usize>> = nodes.iter().enumerate().map(picked).collect();
        let mut graph =
            subgraph(&nodes.iter().zip(&inputs).map(|(node, list)| (node.0, &list[..])).collect::<Vec<_>>());
        let edges = edges.iter().map(|(from, to)| (from.index(nodes.len()), to.index(nodes.len())));
        graph.control_edges = Some(edges.filter(|(from, to)| from < to).collect());
        graph
    })
}

fn must_precede(graph: &Subgraph, first: usize, second: usize) -> bool {
    let is_loop = |node: usize| graph.nodes[node].op == Builtin::While.into();
    graph.nodes[second].inputs.contains(&Some(first + 1))
        || graph.control_edges.iter().flatten().any(|&edge| edge == (first, second))
        || (first < second && is_loop(first) && is_loop(second))
}

/// The greedy rule, the slow way: the first waiting node sets the kind, and every ready node of that kind joins.
fn greedy_sweep(graph: &Subgraph) -> Vec<Vec<usize>> {
    let is_add = |node: usize| graph.nodes[node].op == Builtin::Add.into();
    let mut waiting: Vec<usize> = (0..graph.nodes.len()).collect();
    let mut subsets = Vec::new();
    while let Some(kind) = waiting.first().map(|&node| is_add(node)) {
        let mut subset = Vec::new();
        while let Some(at) = waiting
            .iter()
            .position(|&node| is_add(node) == kind && !waiting.iter().any(|&other| must_precede(graph, other, node)))
        {
            subset.push(waiting.remove(at));
        }
        subsets.push(subset);
    }
    subsets
}

proptest! {
    #[test]
    fn clustering_finds_the_subsets_of_the_greedy_sweep(graph in random_subgraphs()) {
        let nodes: Vec<_> = claim_add(&graph, true).into_iter().map(|subset| subset.nodes).collect();
        prop_assert_eq!(nodes, greedy_sweep(&graph));
    }

    #[test]
    fn without_clustering_no_node_moves(graph in random_subgraphs()) {
        let subsets = claim_add(&graph, false);
        prop_assert!(subsets.iter().flat_map(|subset| subset.nodes.clone()).eq(0..graph.nodes.len()));
        prop_assert!(subsets.windows(2).all(|pair| pair[0].delegated != pair[1].delegated));
    }

    #[test]
    fn a_subset_lists_the_tensors_that_cross_its_border(graph in random_subgraphs(), clustering: bool) {
        for subset in claim_add(&graph, clustering) {
            let (inside, outside) = (0..graph.nodes.len()).partition::<Vec<_>, _>(|node| subset.nodes.contains(node));
            let reads = |nodes: &[usize], tensor| nodes.iter().any(|&n| graph.nodes[n].inputs.contains(&Some(tensor)));
            let is_own = |&tensor: &usize| inside.iter().any(|node| node + 1 == tensor);
            let (own, foreign) = (0..graph.tensors.len()).partition::<Vec<_>, _>(is_own);
            let inputs: Vec<_> = foreign.into_iter().filter(|&t| reads(&inside, t)).collect();
            let outputs = Vec::from_iter(own.into_iter().filter(|t| reads(&outside, *t) || graph.outputs.contains(t)));
            prop_assert_eq!((subset.input_tensors, subset.output_tensors), (inputs, outputs));
            prop_assert!(inside.iter().all(|&n| (graph.nodes[n].op == Builtin::Add.into()) == subset.delegated));
        }
    }

    #[test]
    fn order_survives_one_delegate_after_another(graph in random_subgraphs()) {
        let mut replaced = graph.clone();
        for op in [Builtin::While, Builtin::Add] {
            let subsets = replaced.partition(|node| replaced.nodes[node].op == op.into(), true);
            replaced.replace_delegated(&subsets, |graph, subset| Node {
                inputs: subset.input_tensors.iter().copied().map(Some).collect(),
                outputs: subset.output_tensors.clone(),
                sources: subset.nodes.iter().flat_map(|&node| graph.nodes[node].sources.clone()).collect(),
                ..Node::new("stand-in", Options::default())
            });
        }
        let order: Vec<usize> = replaced.nodes.iter().flat_map(|node| node.sources.clone()).collect();
        prop_assert_eq!(order.len(), graph.nodes.len());
        for (at, &early) in order.iter().enumerate() {
            prop_assert!(order[at + 1..].iter().all(|&late| late != early && !must_precede(&graph, late, early)));
        }
    }
}
