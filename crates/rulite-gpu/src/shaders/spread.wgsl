// Each thread sums what the windows that cover its pixel hold for it. The parameters are those of the convolution that
// this reverses, so its "output" counts the windows.

fn each(index: u32) {
    let vectors = p.channels / WIDTH;
    let pixel = index / vectors;
    let image = pixel / p.width / p.height;
    let y = pixel / p.width % p.height + p.padding_y;
    let x = pixel % p.width + p.padding_x;

    var sum = V();
    for (var tap_y = y % p.stride_y; tap_y < min(p.taps_y, y + 1u); tap_y += p.stride_y) {
        for (var tap_x = x % p.stride_x; tap_x < min(p.taps_x, x + 1u); tap_x += p.stride_x) {
            let row = (y - tap_y) / p.stride_y;
            let column = (x - tap_x) / p.stride_x;
            if row < p.output_height && column < p.output_width {
                let window = (image * p.output_height + row) * p.output_width + column;
                sum += patches[((window * p.taps_y + tap_y) * p.taps_x + tap_x) * vectors + index % vectors];
            }
        }
    }
    store(index, sum);
}
