fn run(group: u32, thread: u32) {
    let index = group * THREADS + thread;
    if index < p.count {
        each(index);
    }
}
