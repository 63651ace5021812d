// A left matrix whose rows are patches of images. A line is the image's start, and the patch's top and left edge.
// Coordinates in the padding above or to the left wrap around, so one comparison finds them too.

fn find_left(start: u32, row: u32) -> vec3u {
    let image_row = row / p.output_width;
    return vec3u(
        start + image_row / p.output_height * p.height * p.width * p.channels,
        image_row % p.output_height * p.stride_y - p.padding_y,
        row % p.output_width * p.stride_x - p.padding_x,
    );
}

fn left_place(line: vec3u, k: u32) -> u32 {
    let tap = k / p.patch_channels;
    let y = line.y + tap / p.taps_x * p.dilation_y;
    let x = line.z + tap % p.taps_x * p.dilation_x;
    let place = line.x + (y * p.width + x) * p.channels + k % p.patch_channels;
    return select(OUTSIDE, place, (k < p.depth) & (y < p.height) & (x < p.width));
}
