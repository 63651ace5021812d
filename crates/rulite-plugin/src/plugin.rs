//! Loads a library, and makes a delegate with it.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, OsStr, c_char};
use std::fmt;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rulite::Model;
use rulite::delegate::{Candidates, Delegate, DelegateFlags, DelegateKernel, DelegateResult, Subset};

use crate::abi::TfLiteDelegate;
use crate::boundary::{Kept, Text};
use crate::graph::{Adapter, Host, TfLiteModel};

type Report = extern "C" fn(message: Text);
type Create =
    unsafe extern "C" fn(*const *const c_char, *const *const c_char, usize, Report) -> Option<Kept<TfLiteDelegate>>;
type Destroy = unsafe extern "C" fn(Kept<TfLiteDelegate>);

/// A delegate from a shared library that has `tflite_plugin_create_delegate`, as LiteRT's `load_delegate` takes it.
///
/// Clones are handles to the same delegate. Any number of interpreters may use it, and take turns to call it. As with any
/// [`Delegate`], what it fails to take or to prepare runs on the CPU.
#[derive(Clone)]
pub struct Plugin {
    pub(crate) loaded: Arc<Loaded>,
    pub(crate) threads: Option<usize>,
    pub(crate) falls_back: bool,
}

pub(crate) struct Loaded {
    pub(crate) name: String,
    pub(crate) delegate: Kept<TfLiteDelegate>,
    destroy: Destroy,
    /// Held during every call: few plug-ins are written for several threads at once.
    pub(crate) turn: Mutex<()>,
}

// SAFETY: LiteRT lets a delegate be called from any thread, one at a time, and `turn` sees to that.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the library made the delegate and stays loaded, and every interpreter that used it held on to `self`.
        unsafe { (self.destroy)(self.delegate) }
    }
}

/// Why a plug-in could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The system cannot load the library, for this reason.
    #[error("{0}; check the path, and that the library and those that it needs are installed")]
    Library(String),
    /// The library lacks a function that every plug-in has.
    #[error("{0}; this library is no LiteRT delegate plug-in")]
    NotAPlugin(String),
    /// The library made no delegate, and said this.
    #[error("the plug-in made no delegate, and said {0:?}; check its options, and that its device is there")]
    Refused(String),
    /// An option has a NUL in it.
    #[error("an option holds a NUL character, which C cannot take; remove it")]
    Option,
}

thread_local! {
    /// What the plug-in that is being made has said. Its callback has no argument to say where that goes.
    static SAID: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn report(message: Text) {
    SAID.with_borrow_mut(|said| said.extend(message.get().map(|text| text.to_string_lossy().trim().to_owned())));
}

impl Plugin {
    /// Loads a library, by its path or by a name that the system's loader finds, and gives it these options. It stays
    /// loaded, since its threads may outlive its delegate.
    ///
    /// # Safety
    /// The library's code runs in this process. It must keep to LiteRT's interface for delegates.
    pub unsafe fn load<K: AsRef<str>, V: AsRef<str>>(
        library: impl AsRef<OsStr>,
        options: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, LoadError> {
        if cfg!(windows) {
            return Err(LoadError::Library("rulite loads no plug-ins on Windows".to_owned()));
        }
        let pair = |(key, value): (K, V)| Some([CString::new(key.as_ref()).ok()?, CString::new(value.as_ref()).ok()?]);
        let options = options.into_iter().map(pair).collect::<Option<Vec<_>>>().ok_or(LoadError::Option)?;
        let [keys, values] = [0, 1].map(|side| Vec::from_iter(options.iter().map(|option| option[side].as_ptr())));
        let name = Path::new(&library).file_name().unwrap_or_default().to_string_lossy().into_owned();
        // SAFETY: the caller vouches for the library's code, and these are the types that LiteRT gives the two functions.
        let (create, destroy) = unsafe {
            let library = libloading::Library::new(&library).map_err(|error| LoadError::Library(error.to_string()))?;
            let (library, missing) =
                (ManuallyDrop::new(library), |error: libloading::Error| LoadError::NotAPlugin(error.to_string()));
            (
                *library.get::<Create>(b"tflite_plugin_create_delegate").map_err(missing)?,
                *library.get::<Destroy>(b"tflite_plugin_destroy_delegate").map_err(missing)?,
            )
        };
        SAID.take();
        // SAFETY: both lists have that many strings.
        let delegate = unsafe { create(keys.as_ptr(), values.as_ptr(), options.len(), report) };
        let delegate = delegate.ok_or_else(|| LoadError::Refused(SAID.take().join(" ")))?;
        let loaded = Arc::new(Loaded { name, delegate, destroy, turn: Mutex::default() });
        Ok(Self { loaded, threads: None, falls_back: true })
    }

    /// The same delegate, which is told that it may use this many threads.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The same delegate. Without the fallback on the CPU, a kernel that fails to prepare is an error, as in LiteRT.
    #[must_use]
    pub fn with_fallback(self, falls_back: bool) -> Self {
        Self { falls_back, ..self }
    }

    #[doc(hidden)]
    pub fn delegate(&self) -> Kept<TfLiteDelegate> {
        self.loaded.delegate
    }
}

impl Delegate for Plugin {
    fn name(&self) -> &str {
        &self.loaded.name
    }

    fn flags(&self) -> DelegateFlags {
        // SAFETY: `self` keeps the delegate.
        let needs_shapes = unsafe { self.loaded.delegate.get() }.needs_shapes();
        DelegateFlags::default().with_as_stored().with_dynamic_tensors(true).with_propagated_shapes(needs_shapes)
    }

    fn for_model(&self, model: &dyn Any) -> DelegateResult<Option<Arc<dyn Delegate>>> {
        let model = TfLiteModel::new(model.downcast_ref::<Model>().ok_or(ONLY_MODELS)?.clone(), None);
        Ok(Some(Arc::new(Adapter::new(Host::of_plugin(&model, self)?, self.loaded.delegate))))
    }

    fn claim(&self, _: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
        Err(ONLY_MODELS.into())
    }

    fn kernel(&self, _: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
        Err(ONLY_MODELS.into())
    }
}

const ONLY_MODELS: &str = "a plug-in works only when it is given to the builder of a whole model";

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plugin").field(&self.loaded.name).finish()
    }
}
