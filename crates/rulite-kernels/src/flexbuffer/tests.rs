use proptest::prelude::*;

use super::*;

/// Written by the `flatbuffers` package for Python.
const SAMPLE: &[u8] = b"\
    int\0real\0on\0text\0\x06h\xc3\xa9llo\0null\0far\0\0\0\x90\xee\xfe\xffmixed\0\x01a\0\x02\x01\x04\x04\x14t\
    yped\0\x03\x03\xfc\x05pair\0\0\0\0\0\0\xc0\x3f\0\0\x20\x40map\0int\0\x01\x05\x01\x01\x01\x07\x04\x0a\x42a\
    \x12\x3b\x4b\x5c\x26c\x5c\x33\0\0\x0c\0\0\0\x01\0\0\0\x0a\0\0\0\x54\0\0\0\xd4\xfe\xff\xff\x23\0\0\0\x52\0\
    \0\0\0\0\0\0\x01\0\0\0\x48\0\0\0\0\0\0\x3f\x86\0\0\0\x5f\0\0\0\x1a\x06\x24\x28\x02j\x4a\x0e\x14\x2c\x32\x26\
    \x01";

/// A FlexBuffer that maps keys to numbers, as the options of a custom operator.
pub(crate) fn number_map(entries: &[(&str, f32)]) -> Vec<u8> {
    options_map(entries, &[])
}

/// [`number_map`], with further keys whose values are text.
pub(crate) fn options_map(numbers: &[(&str, f32)], texts: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut store = |text: &str| {
        let start = bytes.len();
        bytes.extend(text.bytes().chain([0]));
        start
    };
    let names = numbers.iter().map(|(key, _)| key).chain(texts.iter().map(|(key, _)| key));
    let key_starts = Vec::from_iter(names.map(|key| store(key)));
    let text_starts = Vec::from_iter(texts.iter().map(|(_, text)| store(text)));
    let word = |value: usize| (value as u32).to_le_bytes();
    let refer_to =
        |bytes: &mut Vec<u8>, starts: &[usize]| starts.iter().for_each(|start| bytes.extend(word(bytes.len() - start)));
    bytes.extend(word(key_starts.len()));
    let keys = bytes.len();
    refer_to(&mut bytes, &key_starts);
    bytes.extend([word(bytes.len() - keys), word(4), word(key_starts.len())].concat());
    let values = bytes.len();
    bytes.extend(numbers.iter().flat_map(|(_, value)| value.to_le_bytes()));
    refer_to(&mut bytes, &text_starts);
    bytes.extend(numbers.iter().map(|_| FLOAT << 2 | 2).chain(texts.iter().map(|_| KEY << 2)));
    bytes.extend(word(bytes.len() - values));
    bytes.extend([MAP << 2 | 2, 4]);
    bytes
}

/// One of rulite's custom operators, with these options.
#[cfg(feature = "core-operators")]
pub(crate) fn custom_operator(name: &str, options: &[(&str, f32)]) -> crate::Standalone {
    crate::Standalone::new(name, crate::Options::Custom(number_map(options).into())).unwrap()
}

#[test]
fn every_kind_of_value_is_read() {
    let root = FlexBuffer::parse(SAMPLE).unwrap();
    let get = |key| root.get(key).unwrap();
    let numbers = |key| get(key).elements().map(|element| element.as_f64()).collect::<Vec<_>>();

    assert_eq!([get("int").as_i64(), get("far").as_i64(), get("real").as_i64()], [Some(-300), Some(-70000), None]);
    assert_eq!((get("real").as_f64(), get("on").as_bool()), (Some(0.5), Some(true)));
    assert_eq!((get("text").as_str(), get("text").as_f64()), (Some("héllo"), None));
    assert_eq!(numbers("mixed"), [Some(1.0), None]);
    assert_eq!(numbers("typed"), [Some(3.0), Some(-4.0), Some(5.0)]);
    assert_eq!(numbers("pair"), [Some(1.5), Some(2.5)]);
    assert_eq!(get("map").get("int").unwrap().as_i64(), Some(7));
    assert_eq!(root.keys().unwrap().element(0).unwrap().as_str(), Some("far"));
    assert!(["null", "in", "integer"].iter().all(|key| root.get(key).is_none()));
}

#[test]
fn a_whole_float_serves_as_an_integer() {
    let bytes = number_map(&[("count", 3.0)]);
    assert_eq!(FlexBuffer::parse(&bytes).unwrap().get("count").unwrap().as_i64(), Some(3));
}

#[test]
#[cfg(feature = "core-operators")]
fn xnnpack_reads_only_floats_and_only_their_first_four_bytes() {
    let root = FlexBuffer::parse(SAMPLE).unwrap();
    assert_eq!(["real", "int"].map(|key| root.get(key).unwrap().as_xnnpack_reads_a_float()), [Some(0.5), None]);
    let double = [&0.35f64.to_le_bytes()[..], &[FLOAT << 2 | 3, 8]].concat();
    assert_eq!(FlexBuffer::parse(&double).unwrap().as_xnnpack_reads_a_float(), Some(f32::from_bits(0x6666_6666)));
}

fn visit(value: FlexBuffer<'_>, depth: usize) -> Result<(), TestCaseError> {
    let _ = (value.as_i64(), value.as_f64(), value.get("int"));
    prop_assert!(value.as_bytes().unwrap_or_default().len() < SAMPLE.len());
    prop_assert!(value.elements().count() < SAMPLE.len());
    value.elements().chain(value.keys()).filter(|_| depth > 0).try_for_each(|inner| visit(inner, depth - 1))
}

proptest! {
    #[test]
    fn damaged_values_stay_within_the_bytes(damage in prop::collection::vec((0..SAMPLE.len(), any::<u8>()), 1..6)) {
        let mut bytes = SAMPLE.to_vec();
        damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        if let Ok(root) = FlexBuffer::parse(&bytes) {
            visit(root, 2)?;
        }
    }
}
