//! Choosing operators

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::RangeInclusive;
use std::rc::Rc;

use rulite::Builtin;
use rulite::operator::Node;

use super::TfLiteInterpreterOptions;
use super::options::edit;
use crate::abi::*;
use crate::boundary::{Kept, Result, Text, required};
use crate::graph::TfLiteOperator;

type FindBuiltin = extern "C" fn(user_data: *mut c_void, op: c_int, version: c_int) -> Option<&'static TfLiteOperator>;
type FindCustom<R> = extern "C" fn(user_data: *mut c_void, custom_op: *const c_char, version: c_int) -> R;
type FindClassicBuiltin<R> = extern "C" fn(user_data: *mut c_void, op: TfLiteBuiltinOperator, version: c_int) -> R;

/// From an operator's identity to its kernel.
type Resolver = Rc<dyn Fn(&TfLiteOperator) -> Option<TfLiteOperator>>;

/// What the options say about kernels.
#[derive(Clone, Default)]
pub(crate) struct Operators {
    /// Later ones win.
    added: Vec<Option<Kept<TfLiteOperator>>>,
    /// The identities and versions of classic kernels, and the kernels unless they were null.
    classic: Vec<(TfLiteOperator, RangeInclusive<c_int>, Option<TfLiteOperator>)>,
    /// The first that has a kernel wins. They take the place of both lists, and of rulite's builtin operators.
    resolvers: Vec<Resolver>,
}

impl Operators {
    /// The kernel in C for a node, or `None` if it is left to rulite or to a delegate.
    pub(crate) fn find(&self, node: &Node, has_builtins: bool) -> Result<Option<TfLiteOperator>> {
        let wanted = TfLiteOperator::of(node);
        let found = match &self.resolvers[..] {
            [] => self.find_added(&wanted)?,
            resolvers => resolvers.iter().find_map(|resolver| resolver(&wanted)),
        };
        if found.is_none() && node.builtin().is_some() && (!has_builtins || !self.resolvers.is_empty()) {
            let cure = "only the operators that the options give are in use, and it is not among them";
            let kind = if node.builtin().is_some() { "builtin" } else { "custom" };
            return Err(format!(
                "Didn't find op for {kind} opcode '{}' version '{}'. It has no kernel: {cure}",
                node.op, node.version
            )
            .into());
        }
        Ok(found.map(|kernel| kernel.named_like(wanted)))
    }

    fn find_added(&self, wanted: &TfLiteOperator) -> Result<Option<TfLiteOperator>> {
        for &operator in self.added.iter().rev() {
            // SAFETY: it was given to these options for their interpreters, one of which is being made.
            let operator = unsafe { required(operator)?.get() };
            if operator.version == wanted.version && operator.is_named_like(wanted) {
                return Ok(Some(operator.clone()));
            }
        }
        let mut classic = self.classic.iter().rev();
        let found =
            classic.find(|(name, versions, _)| name.is_named_like(wanted) && versions.contains(&wanted.version));
        Ok(found.map(|(.., kernel)| kernel.clone().ok_or("an operator's `TfLiteRegistration` is null")).transpose()?)
    }
}

fn external(
    builtin: Option<FindBuiltin>,
    custom: Option<FindCustom<Option<&'static TfLiteOperator>>>,
    user_data: *mut c_void,
) -> Option<Resolver> {
    let find = move |wanted: &TfLiteOperator| {
        let found = match &wanted.name {
            Some(name) => custom?(user_data, name.as_ptr(), wanted.version),
            None => builtin?(user_data, wanted.code.get().0, wanted.version),
        };
        found.filter(|operator| operator.has_callbacks()).cloned()
    };
    (builtin.is_some() || custom.is_some()).then(|| Rc::new(find) as Resolver)
}

/// `R` is `TfLiteRegistration`, or the start of one.
fn classic<R: 'static>(
    builtin: Option<FindClassicBuiltin<*const R>>,
    custom: Option<FindCustom<*const R>>,
    user_data: *mut c_void,
) -> Option<Resolver> {
    const { assert!(size_of::<R>() <= size_of::<TfLiteRegistration>()) };
    let find = move |wanted: &TfLiteOperator| {
        let found = match &wanted.name {
            Some(name) => custom?(user_data, name.as_ptr(), wanted.version),
            None => builtin?(user_data, wanted.code.get(), wanted.version),
        };
        let mut whole = TfLiteRegistration::default();
        // SAFETY: by the caller's contract it is a valid `R`, whose fields are the first of `whole`.
        (!found.is_null()).then(|| unsafe {
            (&raw mut whole).cast::<R>().copy_from_nonoverlapping(found, 1);
            copied(&whole)
        })
    };
    (builtin.is_some() || custom.is_some()).then(|| Rc::new(find) as Resolver)
}

/// A classic kernel without its name, which callers often leave unset.
///
/// # Safety
/// Its `registration_external` is null or valid.
unsafe fn copied(registration: &TfLiteRegistration) -> TfLiteOperator {
    // SAFETY: by this function's contract.
    unsafe { TfLiteOperator::classic(&TfLiteRegistration { custom_name: std::ptr::null(), ..*registration }) }
}

fn install<const N: usize>(options: Option<&mut TfLiteInterpreterOptions>, resolvers: [Option<Resolver>; N]) {
    edit(options, |options| options.operators.resolvers = resolvers.into_iter().flatten().collect());
}

/// # Safety
/// As for [`copied`].
unsafe fn add_classic(
    options: Option<&mut TfLiteInterpreterOptions>,
    (op, name): (TfLiteBuiltinOperator, Option<&CStr>),
    registration: Option<&TfLiteRegistration>,
    versions: RangeInclusive<c_int>,
) {
    let identity = TfLiteOperator::new(op, name.map(Into::into), *versions.start(), std::ptr::null_mut());
    // SAFETY: by this function's contract.
    let kernel = registration.map(|registration| unsafe { copied(registration) });
    edit(options, |options| options.operators.classic.push((identity, versions, kernel)));
}

/// Adds a custom operator, or overrides a builtin one if it has no name, in exactly its version. It stays the caller's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsAddOperator(
    options: Option<&mut TfLiteInterpreterOptions>,
    registration: Option<Kept<TfLiteOperator>>,
) {
    edit(options, |options| options.operators.added.push(registration));
}

/// Takes all operators from these callbacks, builtin ones too.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverExternal(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindBuiltin>,
    find_custom_op: Option<FindCustom<Option<&'static TfLiteOperator>>>,
    user_data: *mut c_void,
) {
    install(options, [external(find_builtin_op, find_custom_op, user_data)]);
}

/// The same, and what the first pair of callbacks lacks from the second.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverExternalWithFallback(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op_external: Option<FindBuiltin>,
    find_custom_op_external: Option<FindCustom<Option<&'static TfLiteOperator>>>,
    find_builtin_op: Option<FindClassicBuiltin<*const TfLiteRegistration>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration>>,
    user_data: *mut c_void,
) {
    let first = external(find_builtin_op_external, find_custom_op_external, user_data);
    install(options, [first, classic(find_builtin_op, find_custom_op, user_data)]);
}

/// Overrides a builtin operator with a copy of a classic kernel.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterOptionsAddBuiltinOp(
    options: Option<&mut TfLiteInterpreterOptions>,
    op: TfLiteBuiltinOperator,
    registration: Option<&TfLiteRegistration>,
    min_version: i32,
    max_version: i32,
) {
    // SAFETY: by the caller's contract the registration is valid.
    unsafe { add_classic(options, (op, None), registration, min_version..=max_version) }
}

/// Adds a custom operator with a copy of a classic kernel.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterOptionsAddCustomOp(
    options: Option<&mut TfLiteInterpreterOptions>,
    name: Text,
    registration: Option<&TfLiteRegistration>,
    min_version: i32,
    max_version: i32,
) {
    // SAFETY: by the caller's contract the registration is valid.
    unsafe { add_classic(options, (Builtin::Custom.into(), name.get()), registration, min_version..=max_version) }
}

/// Takes all operators from these callbacks, as classic kernels.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolver(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindClassicBuiltin<*const TfLiteRegistration>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration>>,
    user_data: *mut c_void,
) {
    install(options, [classic(find_builtin_op, find_custom_op, user_data)]);
}

/// The same, for an older header.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverV1(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindClassicBuiltin<*const TfLiteRegistration_V1>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration_V1>>,
    user_data: *mut c_void,
) {
    install(options, [classic(find_builtin_op, find_custom_op, user_data)]);
}

/// The same, for an older header.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverV2(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindClassicBuiltin<*const TfLiteRegistration_V2>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration_V2>>,
    user_data: *mut c_void,
) {
    install(options, [classic(find_builtin_op, find_custom_op, user_data)]);
}

/// The same, for an older header.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverV3(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindClassicBuiltin<*const TfLiteRegistration_V3>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration_V3>>,
    user_data: *mut c_void,
) {
    install(options, [classic(find_builtin_op, find_custom_op, user_data)]);
}
