//! The counter-based generators of Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).

/// Philox4x32 with ten rounds. Words count from the least significant.
pub(super) fn philox(key: u64, counter: u128) -> [u32; 4] {
    let mut key = halves(key);
    let mut words = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..10 {
        let [low_0, high_0] = halves(0xD251_1F53 * u64::from(words[0]));
        let [low_2, high_2] = halves(0xCD9E_8D57 * u64::from(words[2]));
        words = [high_2 ^ words[1] ^ key[0], low_2, high_0 ^ words[3] ^ key[1], low_0];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

/// Threefry2x32 with twenty rounds.
pub(super) fn threefry(key: u64, counter: u64) -> [u32; 2] {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let [low, high] = halves(key);
    let schedule = [low, high, low ^ high ^ 0x1BD1_1BDA];
    let inject = |[a, b]: [u32; 2], count: usize| {
        [a.wrapping_add(schedule[count % 3]), b.wrapping_add(schedule[(count + 1) % 3]).wrapping_add(count as u32)]
    };
    let mix = |[a, b]: [u32; 2], rotation| [a.wrapping_add(b), b.rotate_left(rotation) ^ a.wrapping_add(b)];
    (0..5).fold(inject(halves(counter), 0), |words, group| {
        inject(ROTATIONS[group % 2].into_iter().fold(words, mix), group + 1)
    })
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
