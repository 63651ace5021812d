// `taps` has those of the rows, then those of the columns. The host works them out, so they are rounded as on the CPU.

struct Tap {
    lower: u32,
    upper: u32,
    upper_weight: f32,
}

fn along_row(row: u32, column: Tap, channel: u32) -> V {
    let lower = input[(row * p.width + column.lower) * p.vectors + channel];
    let upper = input[(row * p.width + column.upper) * p.vectors + channel];
    return mix(lower, upper, column.upper_weight);
}

fn each(index: u32) {
    let channel = index % p.vectors;
    let pixel = index / p.vectors;
    let image_top = pixel / p.output_width / p.output_height * p.height;
    let row = taps[pixel / p.output_width % p.output_height];
    let column = taps[p.output_height + pixel % p.output_width];
    let above = along_row(image_top + row.lower, column, channel);
    let below = along_row(image_top + row.upper, column, channel);
    store(index, mix(above, below, row.upper_weight));
}
