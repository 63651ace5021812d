//! Matrix products. A convolution is one too: its left matrix is read from the image, patch by patch.

use super::window::Images;
use super::{Shader, width_for};
use crate::program::Value;
use crate::view::View;

/// With no more rows than this, a tile would be mostly empty.
const FEW_ROWS: usize = 4;

/// Products of a left matrix, `rows` by `depth`, and a right one, `depth` by `columns`, both in row-major order.
pub(crate) struct Product {
    pub(crate) rows: usize,
    pub(crate) depth: usize,
    pub(crate) columns: usize,
    /// From a row of the right matrix, or of the result, to the next.
    pub(crate) row_stride: usize,
    /// Where the left matrix, the right matrix and the result of each product start.
    pub(crate) starts: [View; 3],
}

pub(crate) enum Left {
    Matrix,
    /// Each row is a patch of the images, `channels` deep.
    Patches {
        images: Images,
        channels: usize,
    },
}

pub(crate) fn gemm(product: &Product, kind: &Left, left: Value, right: Value) -> Shader {
    let &Product { rows, depth, columns, row_stride, ref starts } = product;
    // A thread makes 4 columns, of 4 rows in a tile. The 16 threads down take rows in turn, or else parts of the depth.
    let across = columns.div_ceil(4).next_power_of_two().clamp(4, 16);
    let (source, tile_rows, rounds) = match rows {
        0..=FEW_ROWS => (include_str!("gemv.wgsl"), 1, depth.div_ceil(64) + 32),
        _ => (include_str!("gemm.wgsl"), 64, depth.div_ceil(16).saturating_mul(11).saturating_add(32)),
    };
    let (tiles_down, tiles_across) = (rows.div_ceil(tile_rows), columns.div_ceil(4 * across));
    let groups = starts[2].len().saturating_mul(tiles_down).saturating_mul(tiles_across);
    let mut shader = Shader { rounds, ..Shader::new(source, width_for(columns), 16 * across, groups) };
    shader.line(include_str!("product.wgsl"));
    shader.constant("ACROSS", across);
    shader.sizes([("rows", rows), ("depth", depth), ("columns", columns), ("row_stride", row_stride)]);
    shader.sizes([("tiles_down", tiles_down), ("tiles_across", tiles_across)]);
    for (name, starts) in ["left_start", "right_start", "output_start"].into_iter().zip(starts) {
        shader.locator(name, starts);
    }
    let left_run = match *kind {
        Left::Matrix => {
            shader.line(include_str!("matrix.wgsl"));
            depth
        }
        Left::Patches { images, channels } => {
            shader.line(include_str!("patches.wgsl"));
            shader.sizes([("patch_channels", channels)]);
            images.describe(&mut shader);
            channels
        }
    };
    define_quad(&mut shader, "left", left, left_run);
    define_quad(&mut shader, "right", right, columns);
    shader
}

/// Defines `NAME_quad(line, first)`: four elements along a line, each where `NAME_place` says, or zero if it is
/// outside. The elements lie in aligned runs of this length.
fn define_quad(shader: &mut Shader, name: &str, value: Value, run: usize) {
    let (element, lanes) = if width_for(run) == 4 { ("vec4f", 4) } else { ("f32", 1) };
    let shift = usize::ilog2(lanes);
    shader.input(name, element, value);
    // Without a branch: a shader has up to twenty of these loads, and some drivers compile branches very slowly.
    shader.line(format_args!(
        "fn {name}_load(place: u32) -> {element} {{
            let is_outside = place == OUTSIDE;
            return select({name}[select(place, 0u, is_outside) >> {shift}u], {element}(), is_outside);
        }}"
    ));
    let loads = (0..4).step_by(lanes).map(|lane| format!("{name}_load({name}_place(line, first + {lane}u))"));
    let loads = Vec::from_iter(loads).join(", ");
    shader.line(format_args!("fn {name}_quad(line: vec3u, first: u32) -> vec4f {{ return vec4f({loads}); }}"));
}
