fn run(group: u32, thread: u32) {
    let row = result_of(group, thread);
    let first = row * p.terms + lane_of(thread);
    let end = row * p.terms + terms_of(row);

    var largest = -LARGEST;
    for (var index = first; index < end; index += p.lanes) {
        largest = max(largest, input[index]);
    }
    largest = across_lanes(MAX, thread, largest);

    var sum = 0.0;
    for (var index = first; index < end; index += p.lanes) {
        sum += exp((input[index] - largest) * beta());
    }
    sum = across_lanes(SUM, thread, sum);

    for (var index = first; index < end; index += p.lanes) {
        let exponent = (input[index] - largest) * beta();
        store(index, select(exp(exponent) / sum, exponent - log(sum), IS_LOGARITHM));
    }
}
