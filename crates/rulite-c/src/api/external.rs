//! Delegates from plug-ins

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::Mutex;

use rulite_plugin::Plugin;

use super::model::path;
use crate::abi::*;
use crate::boundary::{Kept, Reporter, Result, index, lock, required};

/// Those that have been created and not yet deleted.
static PLUGINS: Mutex<Vec<Plugin>> = Mutex::new(Vec::new());

/// The path stays the caller's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteExternalDelegateOptionsDefault(lib_path: *const c_char) -> TfLiteExternalDelegateOptions {
    let (keys, values) = ([ptr::null(); _], [ptr::null(); _]);
    TfLiteExternalDelegateOptions {
        lib_path,
        count: 0,
        keys,
        values,
        insert: Some(TfLiteExternalDelegateOptionsInsert),
    }
}

/// Fails if there are 256 already.
#[unsafe(no_mangle)]
extern "C" fn TfLiteExternalDelegateOptionsInsert(
    options: Option<&mut TfLiteExternalDelegateOptions>,
    key: *const c_char,
    value: *const c_char,
) -> TfLiteStatus {
    let Some(options) = options.filter(|it| index(it.count) < it.keys.len()) else { return kTfLiteError };
    (options.keys[index(options.count)], options.values[index(options.count)]) = (key, value);
    options.count += 1;
    kTfLiteOk
}

/// Null on failure, whose reason is then on standard error.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteExternalDelegateCreate(
    options: Option<&TfLiteExternalDelegateOptions>,
) -> Option<Kept<TfLiteDelegate>> {
    // SAFETY: by the caller's contract the options' strings are null or valid.
    let text = |text: *const c_char| required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }));
    let create = || {
        let options = required(options)?;
        let pair = |(&key, &value)| Ok((text(key)?.to_string_lossy(), text(value)?.to_string_lossy()));
        let pairs = options.keys.iter().zip(&options.values).take(index(options.count)).map(pair);
        let (library, pairs) = (path(text(options.lib_path)?)?, pairs.collect::<Result<Vec<_>>>()?);
        // SAFETY: by the caller's contract the library is a plug-in.
        let plugin = unsafe { Plugin::load(library, pairs) };
        let plugin = plugin.map_err(|error| format!("cannot load the delegate {}: {error}", library.display()))?;
        lock(&PLUGINS).push(plugin.clone());
        Ok(plugin.delegate())
    };
    Reporter::default().guard(create).ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExternalDelegateDelete(delegate: Option<Kept<TfLiteDelegate>>) {
    let deleted = lock(&PLUGINS).extract_if(.., |plugin| Some(plugin.delegate()) == delegate).next();
    drop(deleted);
}
