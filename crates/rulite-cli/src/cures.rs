//! What to do about the library's errors, in the program's own words.

use rulite::Cure;

pub(crate) fn with_flags(cure: Cure) -> Option<&'static str> {
    Some(match cure {
        Cure::RaiseMemoryLimit => "raise it with --memory-limit",
        Cure::RaiseGrowthLimit => "unless the model is damaged, raise it with --growth-limit",
        Cure::RaiseRankLimit => "raise it with --rank-limit",
        Cure::RaiseNestingLimit => "raise it with --nesting-limit",
        Cure::GiveInputShapes => "give `rulite run` inputs of real ones",
        Cure::ChooseMember => "pass --member with one of them",
        Cure::SupplyKernel => "supply a kernel from Rust or C, or export the model without the operator",
        Cure::UseEdgeTpu => {
            "this file holds code only for a Coral Edge TPU: pass --delegate libedgetpu.so.1, or use the model that \
             `edgetpu_compiler` was given, usually of the same name without `_edgetpu`"
        }
        _ => return None,
    })
}

/// An error after all that it happened in.
pub(crate) fn explain(error: &anyhow::Error) -> String {
    let text = |error: &(dyn std::error::Error + 'static)| match (error.downcast_ref(), error.downcast_ref()) {
        (Some(own), _) | (_, Some(rulite_lm::Error::Runtime(own))) => {
            rulite::Error::worded(own, with_flags).to_string()
        }
        _ => error.to_string(),
    };
    Vec::from_iter(error.chain().map(text)).join(": ")
}
