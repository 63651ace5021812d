//! A Flex operator's attributes. Its options are a FlexBuffer of two strings: a name, and a `NodeDef` protocol buffer.

use rulite_graph::Node;

use crate::error::invalid;
use crate::{FlexBuffer, Result};

// Field numbers in `NodeDef`, in an entry of its map, and in `AttrValue`.
const ATTRIBUTE: u64 = 5;
const KEY: u64 = 1;
const VALUE: u64 = 2;
const INTEGER: u64 = 3;
const BOOLEAN: u64 = 5;

/// The attributes that are integers or booleans.
pub(super) struct Attributes<'a>(Vec<(&'a [u8], i64)>);

impl<'a> Attributes<'a> {
    pub(super) fn of(node: &'a Node) -> Result<Self> {
        let definition = match node.options.custom() {
            [] => Some(&[][..]),
            options => FlexBuffer::parse(options)?.element(1).and_then(|definition| definition.as_bytes()),
        };
        definition.and_then(Self::parse).ok_or_else(|| invalid!("the options do not hold a TensorFlow NodeDef"))
    }

    pub(super) fn integer(&self, name: &str) -> Option<i64> {
        self.0.iter().rfind(|(key, _)| *key == name.as_bytes()).map(|&(_, value)| value)
    }

    fn parse(definition: &'a [u8]) -> Option<Self> {
        let mut attributes = Vec::new();
        for_each_field(definition, |field| {
            let (ATTRIBUTE, Value::Bytes(entry)) = field else { return Some(()) };
            let (mut key, mut integer) = (None, None);
            for_each_field(entry, |field| match field {
                (KEY, Value::Bytes(name)) => {
                    key = Some(name);
                    Some(())
                }
                (VALUE, Value::Bytes(value)) => for_each_field(value, |field| {
                    if let (INTEGER | BOOLEAN, Value::Varint(value)) = field {
                        integer = Some(value.cast_signed());
                    }
                    Some(())
                }),
                _ => Some(()),
            })?;
            attributes.extend(key.zip(integer));
            Some(())
        })?;
        Some(Self(attributes))
    }
}

enum Value<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
}

/// Visits the number and value of each field of a message. Fails where the message is damaged or `visit` fails.
fn for_each_field<'a>(mut message: &'a [u8], mut visit: impl FnMut((u64, Value<'a>)) -> Option<()>) -> Option<()> {
    while !message.is_empty() {
        let tag = varint(&mut message)?;
        let value = match tag & 7 {
            0 => Value::Varint(varint(&mut message)?),
            1 => Value::Bytes(message.split_off(..8)?),
            2 => {
                let len = varint(&mut message)?.try_into().ok()?;
                Value::Bytes(message.split_off(..len)?)
            }
            5 => Value::Bytes(message.split_off(..4)?),
            _ => return None,
        };
        visit((tag >> 3, value))?;
    }
    Some(())
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    Some(bytes.split_off(..=last)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}
