alias V = vec4f;
alias Bits = vec4u;
alias Truth = vec4<bool>;

// The `V` that starts at this lane of four.
fn part(quad: vec4f, lane: u32) -> V {
    return quad;
}
