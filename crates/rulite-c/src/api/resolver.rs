//! Choosing operators
//!
//! A `TfLiteRegistration` works on a `TfLiteContext`, which rulite lacks. So an interpreter that would need one is not
//! created, and the error reporter is told why.

use std::ffi::{c_char, c_int, c_void};
use std::ops::RangeInclusive;

use rulite::Builtin;
use rulite::operator::Node;

use super::TfLiteInterpreterOptions;
use super::options::edit;
use crate::abi::TfLiteBuiltinOperator;
use crate::boundary::{Kept, Result, Text, required};
use crate::graph::TfLiteOperator;

enum TfLiteRegistration {}

use {
    TfLiteRegistration as TfLiteRegistration_V1, TfLiteRegistration as TfLiteRegistration_V2,
    TfLiteRegistration as TfLiteRegistration_V3,
};

type FindBuiltin = extern "C" fn(user_data: *mut c_void, op: c_int, version: c_int) -> Option<&'static TfLiteOperator>;
type FindCustom<R> = extern "C" fn(user_data: *mut c_void, custom_op: *const c_char, version: c_int) -> R;
type FindLegacyBuiltin<R> = extern "C" fn(user_data: *mut c_void, op: TfLiteBuiltinOperator, version: c_int) -> R;

const LEGACY: &str = "rulite cannot run a `TfLiteRegistration`; give it a `TfLiteOperator` instead";

/// What the options say about kernels.
#[derive(Clone, Default)]
pub(crate) struct Operators {
    /// Later ones win.
    added: Vec<Option<Kept<TfLiteOperator>>>,
    /// The identities and versions of legacy registrations.
    legacy: Vec<(TfLiteOperator, RangeInclusive<c_int>)>,
    /// It takes the place of both lists, and of rulite's builtin operators.
    resolver: Option<Resolver>,
}

#[derive(Clone, Default)]
struct Resolver {
    find_builtin: Option<FindBuiltin>,
    find_custom: Option<FindCustom<Option<&'static TfLiteOperator>>>,
    /// Whether there are callbacks that give legacy registrations.
    has_legacy: bool,
    user_data: *mut c_void,
}

impl Operators {
    /// The kernel in C for a node, or `None` if it is left to rulite or to a delegate.
    pub(crate) fn find(&self, node: &Node, has_builtins: bool) -> Result<Option<TfLiteOperator>> {
        let wanted = TfLiteOperator::of(node);
        let (found, needs_legacy) = match &self.resolver {
            Some(resolver) => (resolver.find(&wanted), resolver.has_legacy),
            None => (self.find_added(&wanted)?, self.has_legacy(&wanted)),
        };
        let cure = match found {
            None if needs_legacy => LEGACY,
            None if node.builtin().is_some() && (!has_builtins || self.resolver.is_some()) => {
                "only the operators that the options give are in use, and it is not among them"
            }
            found => return Ok(found),
        };
        Err(format!("there is no kernel for version {} of {}: {cure}", node.version, node.op).into())
    }

    fn find_added(&self, wanted: &TfLiteOperator) -> Result<Option<TfLiteOperator>> {
        for &operator in self.added.iter().rev() {
            // SAFETY: it was given to these options for their interpreters, one of which is being made.
            let operator = unsafe { required(operator)?.get() };
            if operator.version == wanted.version && operator.is_named_like(wanted) {
                return Ok(Some(operator.clone()));
            }
        }
        Ok(None)
    }

    fn has_legacy(&self, wanted: &TfLiteOperator) -> bool {
        self.legacy.iter().any(|(legacy, versions)| legacy.is_named_like(wanted) && versions.contains(&wanted.version))
    }
}

impl Resolver {
    fn find(&self, wanted: &TfLiteOperator) -> Option<TfLiteOperator> {
        let found = match &wanted.name {
            Some(name) => self.find_custom?(self.user_data, name.as_ptr(), wanted.version),
            None => self.find_builtin?(self.user_data, wanted.code.get().0, wanted.version),
        };
        found.filter(|operator| operator.has_callbacks()).cloned()
    }

    fn install(self, options: Option<&mut TfLiteInterpreterOptions>) {
        let is_set = self.find_builtin.is_some() || self.find_custom.is_some() || self.has_legacy;
        edit(options, |options| options.operators.resolver = is_set.then_some(self));
    }

    fn legacy(has_legacy: bool) -> Self {
        Self { has_legacy, ..Self::default() }
    }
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
    Resolver { find_builtin: find_builtin_op, find_custom: find_custom_op, has_legacy: false, user_data }
        .install(options);
}

/// The same. An operator that would have to come from the second pair of callbacks fails the interpreter.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverExternalWithFallback(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op_external: Option<FindBuiltin>,
    find_custom_op_external: Option<FindCustom<Option<&'static TfLiteOperator>>>,
    find_builtin_op: Option<FindLegacyBuiltin<*const TfLiteRegistration>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration>>,
    user_data: *mut c_void,
) {
    let has_legacy = find_builtin_op.is_some() || find_custom_op.is_some();
    Resolver { find_builtin: find_builtin_op_external, find_custom: find_custom_op_external, has_legacy, user_data }
        .install(options);
}

/// Not supported: fails the interpreter of any model that uses this operator.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsAddBuiltinOp(
    options: Option<&mut TfLiteInterpreterOptions>,
    op: TfLiteBuiltinOperator,
    _registration: *const TfLiteRegistration,
    min_version: i32,
    max_version: i32,
) {
    let identity = TfLiteOperator::new(op, None, min_version, std::ptr::null_mut());
    edit(options, |options| options.operators.legacy.push((identity, min_version..=max_version)));
}

/// Not supported: fails the interpreter of any model that uses this operator.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsAddCustomOp(
    options: Option<&mut TfLiteInterpreterOptions>,
    name: Text,
    _registration: *const TfLiteRegistration,
    min_version: i32,
    max_version: i32,
) {
    let identity =
        TfLiteOperator::new(Builtin::Custom.into(), name.get().map(Into::into), min_version, std::ptr::null_mut());
    edit(options, |options| options.operators.legacy.push((identity, min_version..=max_version)));
}

/// Not supported: fails the interpreter.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolver(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindLegacyBuiltin<*const TfLiteRegistration>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration>>,
    _user_data: *mut c_void,
) {
    Resolver::legacy(find_builtin_op.is_some() || find_custom_op.is_some()).install(options);
}

/// Not supported: fails the interpreter.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverV1(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindLegacyBuiltin<*const TfLiteRegistration_V1>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration_V1>>,
    _user_data: *mut c_void,
) {
    Resolver::legacy(find_builtin_op.is_some() || find_custom_op.is_some()).install(options);
}

/// Not supported: fails the interpreter.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverV2(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindLegacyBuiltin<*const TfLiteRegistration_V2>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration_V2>>,
    _user_data: *mut c_void,
) {
    Resolver::legacy(find_builtin_op.is_some() || find_custom_op.is_some()).install(options);
}

/// Not supported: fails the interpreter.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetOpResolverV3(
    options: Option<&mut TfLiteInterpreterOptions>,
    find_builtin_op: Option<FindLegacyBuiltin<*const TfLiteRegistration_V3>>,
    find_custom_op: Option<FindCustom<*const TfLiteRegistration_V3>>,
    _user_data: *mut c_void,
) {
    Resolver::legacy(find_builtin_op.is_some() || find_custom_op.is_some()).install(options);
}
