// A left matrix that is stored as one. A line is where a row starts.

fn find_left(start: u32, row: u32) -> vec3u {
    return vec3u(start + row * p.depth, 0u, 0u);
}

fn left_place(line: vec3u, k: u32) -> u32 {
    return select(OUTSIDE, line.x + k, k < p.depth);
}
