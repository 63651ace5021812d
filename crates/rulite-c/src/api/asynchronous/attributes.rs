//! Attributes of buffers and synchronization objects
//!
//! A getter fails if the map is of the other kind, or the key has no value of that type. Strings are not copied.

use std::collections::HashMap;
use std::ffi::{c_char, c_int};
use std::sync::Mutex;

use crate::abi::*;
use crate::boundary::{Mut, Out, lock, put};

pub(crate) struct TfLiteAttributeMap(Mutex<Attributes>);

#[derive(Clone)]
struct Attributes {
    kind: TfLiteAttrMapType,
    values: HashMap<c_int, Value>,
}

#[derive(Clone, Copy)]
enum Value {
    Size(usize),
    Text(*const c_char),
    Flag(bool),
}

fn get(attrs: Option<&TfLiteAttributeMap>, kind: TfLiteAttrMapType, key: c_int) -> Option<Value> {
    Some(lock(&attrs?.0)).filter(|attrs| attrs.kind == kind)?.values.get(&key).copied()
}

fn set(attrs: Mut<TfLiteAttributeMap>, kind: TfLiteAttrMapType, key: c_int, value: Value) -> bool {
    let attrs = attrs.map(|attrs| lock(&attrs.0)).filter(|attrs| attrs.kind == kind);
    attrs.map(|mut attrs| attrs.values.insert(key, value)).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapCreate(r#type: TfLiteAttrMapType) -> Box<TfLiteAttributeMap> {
    Box::new(TfLiteAttributeMap(Mutex::new(Attributes { kind: r#type, values: HashMap::new() })))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapDelete(_attrs: Option<Box<TfLiteAttributeMap>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapIsBufferAttributeMap(attrs: Option<&TfLiteAttributeMap>) -> bool {
    attrs.is_some_and(|it| lock(&it.0).kind == kTfLiteAttrMapTypeBuffer)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapIsSyncAttributeMap(attrs: Option<&TfLiteAttributeMap>) -> bool {
    attrs.is_some_and(|it| lock(&it.0).kind == kTfLiteAttrMapTypeSync)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapCopy(source: Option<&TfLiteAttributeMap>, target: Mut<TfLiteAttributeMap>) {
    if let (Some(source), Some(target)) = (source, target) {
        let copy = lock(&source.0).clone();
        *lock(&target.0) = copy;
    }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetSizeTBufferAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: TfLiteBufferAttrKey,
    val: Out<usize>,
) -> bool {
    let Some(Value::Size(value)) = get(attrs, kTfLiteAttrMapTypeBuffer, key.0) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetSizeTBufferAttr(
    attrs: Mut<TfLiteAttributeMap>,
    key: TfLiteBufferAttrKey,
    val: usize,
) -> bool {
    set(attrs, kTfLiteAttrMapTypeBuffer, key.0, Value::Size(val))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetStringBufferAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: TfLiteBufferAttrKey,
    val: Out<*const c_char>,
) -> bool {
    let Some(Value::Text(value)) = get(attrs, kTfLiteAttrMapTypeBuffer, key.0) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetStringBufferAttr(
    attrs: Mut<TfLiteAttributeMap>,
    key: TfLiteBufferAttrKey,
    val: *const c_char,
) -> bool {
    set(attrs, kTfLiteAttrMapTypeBuffer, key.0, Value::Text(val))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetBoolBufferAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: TfLiteBufferAttrKey,
    val: Out<bool>,
) -> bool {
    let Some(Value::Flag(value)) = get(attrs, kTfLiteAttrMapTypeBuffer, key.0) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetBoolBufferAttr(
    attrs: Mut<TfLiteAttributeMap>,
    key: TfLiteBufferAttrKey,
    val: bool,
) -> bool {
    set(attrs, kTfLiteAttrMapTypeBuffer, key.0, Value::Flag(val))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetStringSyncAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: TfLiteSynchronizationAttrKey,
    val: Out<*const c_char>,
) -> bool {
    let Some(Value::Text(value)) = get(attrs, kTfLiteAttrMapTypeSync, key.0) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetStringSyncAttr(
    attrs: Mut<TfLiteAttributeMap>,
    key: TfLiteSynchronizationAttrKey,
    val: *const c_char,
) -> bool {
    set(attrs, kTfLiteAttrMapTypeSync, key.0, Value::Text(val))
}
