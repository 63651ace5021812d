// `axes` has the padded axes and those outside them, from the innermost outwards.

struct Axis {
    padded_len: u32,
    before: i32,
    len: i32,
    stride: u32,
}

fn each(index: u32) {
    var rest = index / p.run;
    var place = index % p.run;
    var is_inside = true;
    for (var number = 0u; number < p.axes; number++) {
        let axis = axes[number];
        var at = i32(rest % axis.padded_len) - axis.before;
        if IS_MIRRORED && at < 0 {
            at = -at - REPEATS_EDGE;
        } else if IS_MIRRORED && at >= axis.len {
            at = 2 * (axis.len - 1) + REPEATS_EDGE - at;
        }
        is_inside &= at >= 0 && at < axis.len;
        place += u32(at) * axis.stride;
        rest /= axis.padded_len;
    }
    var value = V(filler());
    if is_inside {
        value = input[place];
    }
    store(index, value);
}
