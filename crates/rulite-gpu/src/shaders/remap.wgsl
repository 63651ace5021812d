// From the innermost remapped axis outwards, `table` has the axis's length and then the input's offset for each place.

fn each(index: u32) {
    var rest = index / p.run;
    var place = index % p.run;
    var start = 0u;
    for (var axis = 0u; axis < p.axes; axis++) {
        let len = table[start];
        let offset = table[start + 1u + rest % len];
        place = select(place + offset, OUTSIDE, place == OUTSIDE || offset == OUTSIDE);
        rest /= len;
        start += 1u + len;
    }
    var value = V(filler());
    if place != OUTSIDE {
        value = input[place];
    }
    store(index, value);
}
