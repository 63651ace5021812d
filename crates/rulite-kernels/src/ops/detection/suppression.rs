//! NON_MAX_SUPPRESSION_V4 and V5: the best boxes that do not overlap better ones.

use std::collections::BinaryHeap;
use std::mem;

use rulite_tensor::{DType, Shape};

use super::boxes::{between, overlap};
use super::ranking::Ranked;
use crate::error::{ensure, invalid};
use crate::memory::make_room;
use crate::shapes::{dims, size};
use crate::types::{Integers, require_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct Suppression {
    /// Whether overlap may also lower a score, in which case the scores are put out too.
    soft: bool,
    /// Room for every box.
    candidates: Vec<Ranked>,
}

impl Suppression {
    pub(super) fn new(soft: bool) -> Self {
        Self { soft, candidates: Vec::new() }
    }
}

impl Operator for Suppression {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (inputs, outputs) =
            if self.soft { (6, &[DType::I32, DType::F32, DType::I32][..]) } else { (5, &[DType::I32; 2][..]) };
        node.expect(inputs..=inputs, outputs.len())?;
        let (boxes, scores) = (node.input(0)?, node.input(1)?);
        require_type("tensor of boxes", boxes.dtype, &[DType::F32])?;
        require_type("tensor of scores", scores.dtype, &[DType::F32])?;
        let [count] = dims("tensor of scores", &scores.shape)?;
        ensure!(*boxes.shape == [count, 4], "the boxes have shape {}, but must have [{count}, 4]", boxes.shape);

        let [limit] = Integers::of(node.value(2)?)?.exactly("limit")?;
        let limit = size("limit", limit)?;
        for (index, &dtype) in outputs.iter().enumerate() {
            require_type("output", node.output(index)?.dtype, &[dtype])?;
            node.set_output_shape(index, if index + 1 < outputs.len() { [limit].into() } else { Shape::scalar() })?;
        }
        node.reserve_scratch::<u32>(count);
        make_room(&mut self.candidates, count)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (boxes, scores) = (node.input(0)?.data::<f32>()?.as_chunks::<4>().0, node.input(1)?.data::<f32>()?);
        let (most_overlap, least_score) = (scalar(node, 3, "overlap threshold")?, scalar(node, 4, "score threshold")?);
        let sigma = if self.soft { scalar(node, 5, "sigma")? } else { 0.0 };
        ensure!(sigma >= 0.0, "sigma is {sigma}, but must not be negative");
        let chosen = node.output(0)?.into_data::<i32>()?;
        let chosen_scores = if self.soft { node.output(1)?.into_data::<f32>()? } else { &mut [] };
        let total = node.output(node.output_count() - 1)?.into_data::<i32>()?;
        // For each box, how many of the chosen ones its score already accounts for.
        let accounted = node.scratch().take::<u32>(scores.len())?;
        accounted.fill(0);
        chosen.fill(0);
        chosen_scores.fill(0.0);

        self.candidates.clear();
        let passing = scores.iter().enumerate().filter(|&(_, &score)| score > least_score);
        self.candidates.extend(passing.map(|(index, &score)| Ranked::new(score, index)));
        let mut queue = BinaryHeap::from(mem::take(&mut self.candidates));
        let (limit, mut count) = (chosen.len().min(queue.len()), 0);
        while count < limit
            && let Some(best) = queue.pop()
        {
            let (index, corners) = (best.index(), between(boxes[best.index()]));
            let rivals = &chosen[mem::replace(&mut accounted[index], count as u32) as usize..count];
            let score = rivals.iter().rev().try_fold(best.score(), |score, &rival| {
                let overlap = overlap(corners, between(boxes[rival as usize]));
                let decayed = if sigma > 0.0 { score * (-0.5 / sigma * overlap * overlap).exp() } else { score };
                (overlap < most_overlap && decayed > least_score).then_some(decayed)
            });
            let Some(score) = score else { continue };
            if score == best.score() {
                chosen[count] = index as i32;
                chosen_scores.get_mut(count).into_iter().for_each(|slot| *slot = score);
                count += 1;
            }
            // As in LiteRT, a chosen box stays queued until it meets itself. One without area is thus chosen again.
            queue.push(Ranked::new(score, index));
        }
        self.candidates = queue.into_vec();
        total.fill(count as i32);
        Ok(())
    }
}

fn scalar(node: &mut EvalNode<'_>, index: usize, role: &str) -> Result<f32> {
    match *node.input(index)?.data::<f32>()? {
        [value] => Ok(value),
        ref values => Err(invalid!("the {role} has {} elements, but must have 1", values.len())),
    }
}
