//! Models

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::path::Path;
use std::ptr;

use rulite::LoadError;

use crate::boundary::{Failure, Report, Reporter, Result, Text, required, slice};
use crate::graph::TfLiteModel;
use crate::variadic;

/// A caller's bytes, which outlive the model and its interpreters.
struct CallersBytes(*const [u8]);

// SAFETY: the bytes are only read, and belong to no thread.
unsafe impl Send for CallersBytes {}
// SAFETY: as above.
unsafe impl Sync for CallersBytes {}

impl AsRef<[u8]> for CallersBytes {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: by the caller's contract they are alive and unchanged.
        unsafe { &*self.0 }
    }
}

#[cfg(unix)]
pub(super) fn path(path: &CStr) -> Result<&Path> {
    use std::os::unix::ffi::OsStrExt;
    Ok(std::ffi::OsStr::from_bytes(path.to_bytes()).as_ref())
}

#[cfg(not(unix))]
pub(super) fn path(path: &CStr) -> Result<&Path> {
    Ok(path.to_str().map_err(|_| "the path is not UTF-8")?.as_ref())
}

/// Verifies a model and reads it in place: the bytes must outlive it and its interpreters. Null on failure.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreate(model_data: *const c_void, model_size: usize) -> Option<Box<TfLiteModel>> {
    // SAFETY: the two functions have one contract.
    unsafe { TfLiteModelCreateWithErrorReporter(model_data, model_size, None, ptr::null_mut()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreateWithErrorReporter(
    model_data: *const c_void,
    model_size: usize,
    reporter: Option<Report>,
    user_data: *mut c_void,
) -> Option<Box<TfLiteModel>> {
    let load = || {
        // SAFETY: by the caller's contract that many bytes are there.
        let bytes = unsafe { slice(model_data.cast::<u8>(), model_size) }?;
        Ok(TfLiteModel::new(rulite::Model::from_bytes(CallersBytes(bytes)).map_err(as_in_litert)?, None))
    };
    variadic::reporter(reporter, user_data).guard(load).ok()
}

/// Reads and verifies a file. Changing the file afterwards changes no answer. Null on failure.
#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreateFromFile(model_path: Text) -> Option<Box<TfLiteModel>> {
    TfLiteModelCreateFromFileWithErrorReporter(model_path, None, ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreateFromFileWithErrorReporter(
    model_path: Text,
    reporter: Option<Report>,
    user_data: *mut c_void,
) -> Option<Box<TfLiteModel>> {
    open(model_path, variadic::reporter(reporter, user_data), |path| rulite::Model::from_file(path))
}

/// rulite's own: maps a file instead of reading it, which starts sooner. The file must not change while the model or an
/// interpreter of it is alive. Null on failure.
#[unsafe(no_mangle)]
unsafe extern "C" fn RuliteModelCreateFromMappedFile(model_path: Text) -> Option<Box<TfLiteModel>> {
    // SAFETY: the two functions have one contract.
    let map = |path: &Path| unsafe { rulite::Model::map_file(path) };
    open(model_path, Reporter::default(), map)
}

fn open(
    model_path: Text,
    reporter: Reporter,
    load: fn(&Path) -> rulite::Result<rulite::Model>,
) -> Option<Box<TfLiteModel>> {
    let open = || {
        let path = path(required(model_path.get())?)?;
        Ok(TfLiteModel::new(load(path).map_err(as_in_litert)?, path.is_file().then(|| File::open(path).ok()).flatten()))
    };
    reporter.guard(open).ok()
}

/// Programs look for LiteRT's first words.
fn as_in_litert(error: rulite::Error) -> Failure {
    match error {
        rulite::Error::Load(LoadError::Io { path, reason }) => {
            format!("Could not open '{}'. {reason}", path.to_string_lossy().escape_debug()).into()
        }
        rulite::Error::Load(LoadError::NotAModel(_) | LoadError::Truncated { .. } | LoadError::Damaged { .. }) => {
            format!("The model is not a valid Flatbuffer buffer: {error}").into()
        }
        other => other.into(),
    }
}

/// Its interpreters go on working.
#[unsafe(no_mangle)]
extern "C" fn TfLiteModelDelete(_model: Option<Box<TfLiteModel>>) {}
