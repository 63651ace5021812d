//! What one interpreter's kernels in C share.

use std::sync::Arc;

use rulite::delegate::DelegateResult;

use super::{Contexts, TfLiteModel, TfLiteOpaqueContext};
use crate::Plugin;
use crate::abi::ReportError;
use crate::boundary::{Failure, Reporter, Result, int, lock};
use crate::messages::Messages;

/// The contexts of one interpreter. Their kernels are freed with it.
pub struct Host {
    pub contexts: Contexts,
    /// `None` in rulite's C library, whose caller owns the delegates and hears their messages.
    pub(super) plugin: Option<(Plugin, Messages)>,
}

// SAFETY: a host, and every other owner of its contexts, is inside one interpreter. That makes, calls and drops its operators
// and delegates only on the thread that calls it, and one thread at a time does.
unsafe impl Send for Host {}
// SAFETY: as above.
unsafe impl Sync for Host {}

impl Host {
    pub fn new(model: &TfLiteModel, reporter: Reporter, report_error: ReportError) -> Arc<Self> {
        Arc::new(Self { contexts: TfLiteOpaqueContext::all(model, reporter, report_error), plugin: None })
    }

    pub(crate) fn of_plugin(model: &TfLiteModel, plugin: &Plugin) -> Result<Arc<Self>> {
        let messages = Messages::new()?;
        let (reporter, report_error) = messages.reporter();
        let contexts = TfLiteOpaqueContext::all(model, reporter, report_error);
        contexts.iter().for_each(|it| it.classic.recommended_num_threads.set(plugin.threads.map_or(-1, int)));
        Ok(Arc::new(Self { contexts, plugin: Some((plugin.clone(), messages)) }))
    }

    /// Does work that calls C. A plug-in is called only in its turn, and what it says goes into the error.
    pub(super) fn call<T>(&self, work: impl FnOnce() -> DelegateResult<T>) -> DelegateResult<T> {
        let Some((plugin, messages)) = &self.plugin else { return work() };
        let result = {
            let _turn = lock(&plugin.loaded.turn);
            work()
        };
        match (result, messages.take()) {
            (result, said) if said.is_empty() => result,
            (Err(error), said) => Err(Failure::from(format!("{error}: {said}")).into()),
            (done, said) => {
                tracing::warn!(plugin = plugin.loaded.name, "{said}");
                done
            }
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _turn = self.plugin.as_ref().map(|(plugin, _)| lock(&plugin.loaded.turn));
        self.contexts.iter().for_each(TfLiteOpaqueContext::close);
    }
}
