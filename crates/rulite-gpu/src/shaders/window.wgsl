// A thread makes one vector of channels for a tile of four outputs side by side, which share each weight that it loads.
// Coordinates in the padding above or to the left wrap around, so one comparison finds them too.

fn visit(total: V, row_start: u32, x: u32, weight: V) -> V {
    if x >= p.width {
        return total;
    }
    return with_tap(total, input[row_start + x * (p.channels / WIDTH)], weight);
}

// How many taps of an undilated window lie in the image.
fn taps_inside(first: u32, taps: u32, len: u32) -> f32 {
    return f32(min(bitcast<i32>(first + taps), i32(len)) - max(bitcast<i32>(first), 0));
}

fn each(index: u32) {
    let channel = index % p.vectors;
    let tile = index / p.vectors;
    let tiles_across = (p.output_width + 3u) / 4u;
    let first_column = tile % tiles_across * 4u;
    let row = tile / tiles_across;
    let image_top = row / p.output_height * p.height;
    let top = row % p.output_height * p.stride_y - p.padding_y;
    let lefts = min(first_column + vec4u(0u, 1u, 2u, 3u), vec4u(p.output_width - 1u)) * p.stride_x - p.padding_x;

    var totals = array(V(START), V(START), V(START), V(START));
    for (var tap_y = 0u; tap_y < p.taps_y; tap_y++) {
        let y = top + tap_y * p.dilation_y;
        if y >= p.height {
            continue;
        }
        let row_start = (image_top + y) * p.width * (p.channels / WIDTH) + channel / p.multiplier;
        for (var tap_x = 0u; tap_x < p.taps_x; tap_x++) {
            let weight = weight_at((tap_y * p.taps_x + tap_x) * p.vectors + channel);
            let x = lefts + tap_x * p.dilation_x;
            totals[0] = visit(totals[0], row_start, x[0], weight);
            totals[1] = visit(totals[1], row_start, x[1], weight);
            totals[2] = visit(totals[2], row_start, x[2], weight);
            totals[3] = visit(totals[3], row_start, x[3], weight);
        }
    }
    // A copy, so that the totals are never indexed by a variable, which could cost them their registers.
    var results = totals;
    for (var column = 0u; column < min(4u, p.output_width - first_column); column++) {
        let taps = taps_inside(top, p.taps_y, p.height) * taps_inside(lefts[column], p.taps_x, p.width);
        store((row * p.output_width + first_column + column) * p.vectors + channel, end(results[column], taps));
    }
}
