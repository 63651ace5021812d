//! The metadata entry that orders nodes which share no tensor.
//!
//! It is a list of varints: the version, the number of subgraphs, and for each subgraph the number
//! of edges and then two zigzag-coded node indices for each edge.

pub(crate) const METADATA_NAME: &str = "model_control_dependencies";

const VERSION: u32 = 1;

pub(crate) fn parse(mut bytes: &[u8]) -> Option<Vec<Vec<(i32, i32)>>> {
    let rest = &mut bytes;
    if unsigned(rest)? != VERSION {
        return None;
    }
    let subgraphs = (0..unsigned(rest)?)
        .map(|_| (0..unsigned(rest)?).map(|_| Some((signed(rest)?, signed(rest)?))).collect())
        .collect::<Option<_>>()?;
    rest.is_empty().then_some(subgraphs)
}

fn unsigned(bytes: &mut &[u8]) -> Option<u32> {
    let mut value = 0;
    for shift in (0..u32::BITS).step_by(7) {
        let byte = bytes.split_off_first()?;
        value |= u32::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

fn signed(bytes: &mut &[u8]) -> Option<i32> {
    let zigzag = unsigned(bytes)?;
    Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_edges_and_ignores_malformed_entries() {
        for (why, bytes, expected) in [
            ("two subgraphs", &[1u8, 2, 1, 0, 4, 0][..], Some(vec![vec![(0, 2)], vec![]])),
            ("a negative and a two-byte index", &[1, 1, 1, 1, 0x80, 1], Some(vec![vec![(-1, 64)]])),
            ("another version", &[2, 0], None),
            ("trailing bytes", &[1, 0, 0], None),
            ("a huge count reserves nothing", &[1, 0xff, 0xff, 0xff, 0xff, 0x0f], None),
            ("an endless number", &[0x81; 8], None),
        ] {
            assert_eq!(parse(bytes), expected, "{why}");
        }
    }
}
