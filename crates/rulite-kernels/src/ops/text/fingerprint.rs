//! FarmHash's 64-bit fingerprint, which models are trained against.
//!
//! The `farmhash` crate would serve, but it hashes one block too many where the length is a multiple of 64.

use std::num::Wrapping;

type Word = Wrapping<u64>;

const K0: Word = Wrapping(0xC3A5_C85C_97CB_3127);
const K1: Word = Wrapping(0xB492_B66F_BE98_F273);
const K2: Word = Wrapping(0x9AE1_6A3B_2F90_404F);

pub(super) fn fingerprint(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    let (count, word) = (Wrapping(len as u64), |at| read::<8>(bytes, at));
    let factor = K2 + count + count;
    let hash = match len {
        0 => K2,
        1..4 => {
            let byte = |at| read::<1>(bytes, at);
            fold(((byte(0) + (byte(len / 2) << 8)) * K2) ^ ((count + (byte(len - 1) << 2)) * K0)) * K2
        }
        4..8 => combine(count + (read::<4>(bytes, 0) << 3), read::<4>(bytes, len - 4), factor),
        8..=16 => {
            let (first, last) = (word(0) + K2, word(len - 8));
            combine(rotate(last, 37) * factor + first, (rotate(first, 25) + last) * factor, factor)
        }
        17..=64 => {
            let mix = |[a, b, c, d]: [Word; 4], salt| {
                let partial = rotate(a + b, 43) + rotate(c, 30) + d;
                (partial, combine(partial, a + rotate(b + salt, 18) + c, factor))
            };
            let first = word(0) * if len <= 32 { K1 } else { K2 };
            let (partial, outer) = mix([first, word(8), word(len - 8) * factor, word(len - 16) * K2], K2);
            if len <= 32 {
                return outer.0;
            }
            let tail = [partial + word(len - 32), outer + word(len - 24)].map(|sum| sum * factor);
            mix([word(16) * factor, word(24), tail[0], tail[1]], first).1
        }
        _ => long(bytes),
    };
    hash.0
}

/// Takes 64 bytes at a time. The last 64 may overlap the others.
fn long(bytes: &[u8]) -> Word {
    let (len, seed) = (bytes.len(), Wrapping(81));
    let y = seed * K1 + Wrapping(113);
    let z = fold(y * K2 + Wrapping(113)) * K2;
    let mut state = State { x: seed * K2 + read::<8>(bytes, 0), y, z, v: Default::default(), w: Default::default() };
    for block in bytes[..len - 1].chunks_exact(64) {
        state.absorb(block, K1, Wrapping(1));
    }
    let factor = K1 + ((state.z & Wrapping(0xFF)) << 1);
    state.w[0] += (len as u64 - 1) % 64;
    state.v[0] += state.w[0];
    state.w[0] += state.v[0];
    state.absorb(&bytes[len - 64..], factor, Wrapping(9));

    let State { x, y, z, v, w } = state;
    combine(combine(v[0], w[0], factor) + fold(y) * K0 + z, combine(v[1], w[1], factor) + x, factor)
}

struct State {
    x: Word,
    y: Word,
    z: Word,
    v: [Word; 2],
    w: [Word; 2],
}

impl State {
    fn absorb(&mut self, block: &[u8], factor: Word, weight: Word) {
        let (Self { x, y, z, v, w }, word) = (&*self, |at| read::<8>(block, at));
        let half = |at, a: Word, b: Word| {
            let (start, end) = (a + word(at), word(at + 24));
            let sum = start + word(at + 8) + word(at + 16);
            [sum + end, rotate(b + start + end, 21) + rotate(sum, 44) + start]
        };
        let x = (rotate(x + y + v[0] + word(8), 37) * factor) ^ (w[1] * weight);
        let y = rotate(y + v[1] + word(48), 42) * factor + v[0] * weight + word(40);
        let z = rotate(z + w[0], 33) * factor;
        *self = Self { x: z, y, z: x, v: half(0, v[1] * factor, x + w[0]), w: half(32, z + w[1], y + word(16)) };
    }
}

fn read<const LEN: usize>(bytes: &[u8], at: usize) -> Word {
    let mut word = [0; 8];
    word[..LEN].copy_from_slice(&bytes[at..][..LEN]);
    Wrapping(u64::from_le_bytes(word))
}

fn rotate(word: Word, bits: u32) -> Word {
    Wrapping(word.0.rotate_right(bits))
}

fn fold(word: Word) -> Word {
    word ^ (word >> 47)
}

fn combine(a: Word, b: Word, factor: Word) -> Word {
    fold((b ^ fold((a ^ b) * factor)) * factor) * factor
}
