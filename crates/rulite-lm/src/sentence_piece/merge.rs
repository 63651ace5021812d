//! Byte-pair encoding: neighbours are merged for as long as any two make a piece.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

/// What a text is as a piece.
pub(super) struct Merged {
    /// The highest is made first, and of equals the leftmost.
    pub(super) score: f32,
    /// If it grows no further, it falls apart again.
    pub(super) is_passing: bool,
}

/// Cuts `text` into what merging its characters leaves.
pub(super) fn merged(text: &str, piece: impl Fn(&str) -> Option<Merged>) -> Vec<&str> {
    // At each part's first byte, where it ends and where the one before it starts. A part that was merged has no end.
    let (mut ends, mut before) = (vec![None; text.len() + 1], vec![None; text.len() + 1]);
    for (start, character) in text.char_indices() {
        let end = start + character.len_utf8();
        (ends[start], before[end]) = (Some(end), Some(start));
    }
    let pair_at = |ends: &[Option<usize>], start: usize| {
        let middle = ends[start]?;
        let end = ends[middle]?;
        let Merged { score, is_passing } = piece(&text[start..end])?;
        Some((rank(score), Reverse(start), middle, end, is_passing))
    };

    let mut pairs = BinaryHeap::from_iter((0..text.len()).filter_map(|start| pair_at(&ends, start)));
    let mut seams = HashMap::new();
    while let Some((_, Reverse(start), middle, end, is_passing)) = pairs.pop() {
        if ends[start] == Some(middle) && ends[middle] == Some(end) {
            (ends[start], ends[middle], before[end]) = (Some(end), None, Some(start));
            seams.extend(is_passing.then_some(((start, end), middle)));
            pairs.extend(before[start].into_iter().chain([start]).filter_map(|start| pair_at(&ends, start)));
        }
    }

    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(mut end) = ends[start] {
        while let Some(&middle) = seams.get(&(start, end)) {
            (ends[middle], end) = (Some(end), middle);
        }
        parts.push(&text[start..end]);
        start = end;
    }
    parts
}

/// An integer that is ordered as the score is, with both zeros alike.
fn rank(score: f32) -> i32 {
    let magnitude = score.abs().to_bits().cast_signed();
    if score < 0.0 { -magnitude } else { magnitude }
}
