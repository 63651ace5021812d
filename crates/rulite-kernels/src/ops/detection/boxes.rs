//! The geometry of boxes.

/// A box, as its least y and x and then its greatest.
pub(super) type Corners = [f32; 4];

/// The box between two opposite corners, given in any order.
pub(super) fn between([y1, x1, y2, x2]: [f32; 4]) -> Corners {
    [y1.min(y2), x1.min(x2), y1.max(y2), x1.max(x2)]
}

/// The box that an encoding stands for. All three arguments give a center's y and x, then a height and a width.
pub(super) fn decode(encoding: [f32; 4], scales: [f32; 4], anchor: [f32; 4]) -> Corners {
    let (offset, anchor) =
        (|index: usize| f64::from(encoding[index]) / f64::from(scales[index]), anchor.map(f64::from));
    let [y, x] = [0, 1].map(|axis| (offset(axis) * anchor[axis + 2] + anchor[axis]) as f32);
    let [half_height, half_width] = [2, 3].map(|axis| (0.5 * offset(axis).exp() * anchor[axis]) as f32);
    [y - half_height, x - half_width, y + half_height, x + half_width]
}

/// The area of the intersection over that of the union, or zero if either box has no area.
pub(super) fn overlap(a: Corners, b: Corners) -> f32 {
    let [area_a, area_b] = [a, b].map(|[top, left, bottom, right]| (bottom - top) * (right - left));
    if area_a <= 0.0 || area_b <= 0.0 {
        return 0.0;
    }
    let [height, width] = [0, 1].map(|axis| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0));
    height * width / (area_a + area_b - height * width)
}
