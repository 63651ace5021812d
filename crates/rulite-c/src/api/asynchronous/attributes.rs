//! Attributes of buffers and synchronization objects
//!
//! A getter fails if the map is of the other kind, or the key has no value of that type. Strings are not copied.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int};
use std::sync::Mutex;

use crate::abi::*;
use crate::boundary::{Mut, Out, Text, lock, put};

pub(crate) struct TfLiteAttributeMap(Mutex<Attributes>);

#[derive(Clone)]
struct Attributes {
    kind: TfLiteAttrMapType,
    values: HashMap<Key, Value>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Number(c_int),
    Custom(CString),
}

#[derive(Clone, Copy)]
enum Value {
    Int(c_int),
    Size(usize),
    Text(*const c_char),
    Flag(bool),
}

fn get(attrs: Option<&TfLiteAttributeMap>, kind: TfLiteAttrMapType, key: c_int) -> Option<Value> {
    Some(lock(&attrs?.0)).filter(|attrs| attrs.kind == kind)?.values.get(&Key::Number(key)).copied()
}

fn set(attrs: Mut<TfLiteAttributeMap>, kind: TfLiteAttrMapType, key: c_int, value: Value) -> bool {
    let attrs = attrs.map(|attrs| lock(&attrs.0)).filter(|attrs| attrs.kind == kind);
    attrs.map(|mut attrs| attrs.values.insert(Key::Number(key), value)).is_some()
}

/// From a map of either kind.
fn get_any(attrs: Option<&TfLiteAttributeMap>, key: Option<Key>) -> Option<Value> {
    lock(&attrs?.0).values.get(&key?).copied()
}

fn set_any(attrs: Mut<TfLiteAttributeMap>, key: Option<Key>, value: Value) {
    attrs.zip(key).map(|(attrs, key)| lock(&attrs.0).values.insert(key, value));
}

fn number(key: u32) -> Option<Key> {
    Some(Key::Number(key.cast_signed()))
}

fn custom(key: Text) -> Option<Key> {
    key.get().map(|key| Key::Custom(key.into()))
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

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetIntAttr(attrs: Option<&TfLiteAttributeMap>, key: u32, val: Out<c_int>) -> bool {
    let Some(Value::Int(value)) = get_any(attrs, number(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetIntAttr(attrs: Mut<TfLiteAttributeMap>, key: u32, val: c_int) {
    set_any(attrs, number(key), Value::Int(val));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetCustomIntAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: Text,
    val: Out<c_int>,
) -> bool {
    let Some(Value::Int(value)) = get_any(attrs, custom(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetCustomIntAttr(attrs: Mut<TfLiteAttributeMap>, key: Text, val: c_int) {
    set_any(attrs, custom(key), Value::Int(val));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetSizeTAttr(attrs: Option<&TfLiteAttributeMap>, key: u32, val: Out<usize>) -> bool {
    let Some(Value::Size(value)) = get_any(attrs, number(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetSizeTAttr(attrs: Mut<TfLiteAttributeMap>, key: u32, val: usize) {
    set_any(attrs, number(key), Value::Size(val));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetCustomSizeTAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: Text,
    val: Out<usize>,
) -> bool {
    let Some(Value::Size(value)) = get_any(attrs, custom(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetCustomSizeTAttr(attrs: Mut<TfLiteAttributeMap>, key: Text, val: usize) {
    set_any(attrs, custom(key), Value::Size(val));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetStringAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: u32,
    val: Out<*const c_char>,
) -> bool {
    let Some(Value::Text(value)) = get_any(attrs, number(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetStringAttr(attrs: Mut<TfLiteAttributeMap>, key: u32, val: *const c_char) {
    set_any(attrs, number(key), Value::Text(val));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetCustomStringAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: Text,
    val: Out<*const c_char>,
) -> bool {
    let Some(Value::Text(value)) = get_any(attrs, custom(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetCustomStringAttr(attrs: Mut<TfLiteAttributeMap>, key: Text, val: *const c_char) {
    set_any(attrs, custom(key), Value::Text(val));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetBoolAttr(attrs: Option<&TfLiteAttributeMap>, key: u32, val: Out<bool>) -> bool {
    let Some(Value::Flag(value)) = get_any(attrs, number(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetBoolAttr(attrs: Mut<TfLiteAttributeMap>, key: u32, val: bool) {
    set_any(attrs, number(key), Value::Flag(val));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapGetCustomBoolAttr(
    attrs: Option<&TfLiteAttributeMap>,
    key: Text,
    val: Out<bool>,
) -> bool {
    let Some(Value::Flag(value)) = get_any(attrs, custom(key)) else { return false };
    put(val, value).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAttributeMapSetCustomBoolAttr(attrs: Mut<TfLiteAttributeMap>, key: Text, val: bool) {
    set_any(attrs, custom(key), Value::Flag(val));
}
