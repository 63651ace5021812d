// `sources` has the input's row for each row of the result, and then its column for each column.

fn each(index: u32) {
    let pixel = index / p.vectors;
    let image_top = pixel / p.output_width / p.output_height * p.height;
    let row = sources[pixel / p.output_width % p.output_height];
    let column = sources[p.output_height + pixel % p.output_width];
    store(index, input[((image_top + row) * p.width + column) * p.vectors + index % p.vectors]);
}
