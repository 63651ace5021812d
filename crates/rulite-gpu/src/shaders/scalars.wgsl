alias V = f32;
alias Bits = u32;
alias Truth = bool;

// The `V` that starts at this lane of four.
fn part(quad: vec4f, lane: u32) -> V {
    return quad[lane];
}
