fn run(group: u32, thread: u32) {
    let result = result_of(group, thread);
    let first = first_term(result);
    var total = START;
    for (var term = lane_of(thread); term < terms_of(result); term += p.lanes) {
        total = combine(REDUCER, total, input[first + term_offset(term)]);
    }
    total = across_lanes(REDUCER, thread, total);
    if lane_of(thread) == 0u && result < p.results {
        store(result, total);
    }
}
