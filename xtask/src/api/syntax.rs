//! Writes rustdoc's types and signatures as Rust again.

use std::cell::RefCell;

use rustdoc_types::{
    AssocItemConstraintKind, Crate, Function, FunctionSignature, GenericArg, GenericArgs, GenericBound,
    GenericParamDefKind, Generics, Id, Path, PreciseCapturingArg, Term, TraitBoundModifier, Type, WherePredicate,
};

use super::exports::Exports;

/// The only other crates whose types may be part of the API. wgpu's come from several crates.
const OFFERED_CRATES: &[&str] = &["faer", "half", "ndarray", "num_complex", "wgpu", "wgpu_types"];

pub(super) struct Syntax<'a> {
    documented: &'a Crate,
    exports: &'a Exports,
    /// What has been written that is neither exported nor of an offered crate.
    unoffered: RefCell<Vec<String>>,
}

impl<'a> Syntax<'a> {
    pub(super) fn new(documented: &'a Crate, exports: &'a Exports) -> Self {
        Self { documented, exports, unoffered: RefCell::default() }
    }

    /// The names written since the last call that users cannot rely on.
    pub(super) fn take_unoffered(&self) -> Vec<String> {
        self.unoffered.take()
    }

    /// A name that does not depend on private modules, nor on how the source spelled it.
    pub(super) fn name(&self, id: &Id, spelled: &str) -> String {
        let definition = self.documented.paths.get(id).map_or(&[][..], |summary| &summary.path);
        if let Some(path) = self.exports.public_path(definition) {
            let own = self.documented.index[&self.documented.root].name.as_deref();
            let within = path.split_once("::").filter(|(library, _)| Some(*library) == own);
            return within.map_or(path, |(_, rest)| rest).to_owned();
        }
        match &Vec::from_iter(definition.iter().map(String::as_str))[..] {
            ["core" | "alloc" | "std", module, .., name @ ("Error" | "Result")] => format!("{module}::{name}"),
            ["core" | "alloc" | "std", .., name] => (*name).to_owned(),
            [library, .., name] if OFFERED_CRATES.contains(library) => format!("{library}::{name}"),
            [library] if OFFERED_CRATES.contains(library) => (*library).to_owned(),
            _ => {
                self.unoffered.borrow_mut().push(spelled.to_owned());
                spelled.to_owned()
            }
        }
    }

    pub(super) fn path(&self, path: &Path) -> String {
        self.name(&path.id, &path.path) + &self.arguments(path.args.as_deref())
    }

    pub(super) fn ty(&self, ty: &Type) -> String {
        match ty {
            Type::ResolvedPath(path) => self.path(path),
            Type::DynTrait(object) => {
                let traits = object.traits.iter().map(|poly| self.path(&poly.trait_));
                format!("dyn {}", join(traits.chain(object.lifetime.clone()), " + "))
            }
            Type::Generic(name) | Type::Primitive(name) => name.clone(),
            Type::FunctionPointer(pointer) => format!("fn{}", self.signature(&pointer.sig)),
            Type::Tuple(parts) => format!("({})", join(parts.iter().map(|part| self.ty(part)), ", ")),
            Type::Slice(element) => format!("[{}]", self.ty(element)),
            Type::Array { type_, len } => format!("[{}; {len}]", self.ty(type_)),
            Type::Pat { type_, .. } => self.ty(type_),
            Type::ImplTrait(bounds) => format!("impl {}", self.bounds(bounds)),
            Type::Infer => "_".to_owned(),
            Type::RawPointer { is_mutable, type_ } => {
                format!("*{} {}", if *is_mutable { "mut" } else { "const" }, self.ty(type_))
            }
            Type::BorrowedRef { lifetime, is_mutable, type_ } => {
                let lifetime = lifetime.as_ref().map_or(String::new(), |lifetime| format!("{lifetime} "));
                format!("&{lifetime}{}{}", word(*is_mutable, "mut "), self.ty(type_))
            }
            Type::QualifiedPath { name, args, self_type, .. } => {
                format!("{}::{name}{}", self.ty(self_type), self.arguments(args.as_deref()))
            }
        }
    }

    pub(super) fn bounds(&self, bounds: &[GenericBound]) -> String {
        join(bounds.iter().map(|bound| self.bound(bound)), " + ")
    }

    pub(super) fn bound(&self, bound: &GenericBound) -> String {
        match bound {
            GenericBound::TraitBound { trait_, modifier, .. } => {
                format!("{}{}", word(*modifier == TraitBoundModifier::Maybe, "?"), self.path(trait_))
            }
            GenericBound::Outlives(lifetime) => lifetime.clone(),
            GenericBound::Use(captured) => {
                use PreciseCapturingArg::{Lifetime, Param};
                format!("use<{}>", join(captured.iter().map(|(Lifetime(name) | Param(name))| name.clone()), ", "))
            }
        }
    }

    /// `<'a, T: Bound>`, or nothing.
    pub(super) fn parameters(&self, generics: &Generics) -> String {
        let parameters = generics.params.iter().filter_map(|parameter| {
            let name = &parameter.name;
            match &parameter.kind {
                GenericParamDefKind::Lifetime { outlives } => Some(name.clone() + &after(": ", outlives.join(" + "))),
                GenericParamDefKind::Type { is_synthetic: true, .. } => None,
                GenericParamDefKind::Type { bounds, default, .. } => {
                    let default = after(" = ", default.as_ref().map(|ty| self.ty(ty)).unwrap_or_default());
                    Some(format!("{name}{}{default}", after(": ", self.bounds(bounds))))
                }
                GenericParamDefKind::Const { type_, default } => Some(format!(
                    "const {name}: {}{}",
                    self.ty(type_),
                    after(" = ", default.clone().unwrap_or_default())
                )),
            }
        });
        angled(join(parameters, ", "))
    }

    /// ` where T: Bound`, or nothing.
    pub(super) fn predicates(&self, generics: &Generics) -> String {
        let predicates = generics.where_predicates.iter().map(|predicate| match predicate {
            WherePredicate::BoundPredicate { type_, bounds, .. } => {
                format!("{}: {}", self.ty(type_), self.bounds(bounds))
            }
            WherePredicate::LifetimePredicate { lifetime, outlives } => format!("{lifetime}: {}", outlives.join(" + ")),
            WherePredicate::EqPredicate { lhs, rhs } => format!("{} = {}", self.ty(lhs), self.term(rhs)),
        });
        after(" where ", join(predicates, ", "))
    }

    pub(super) fn function(&self, path: &str, Function { sig, generics, header, .. }: &Function) -> String {
        let qualifiers = [(header.is_const, "const "), (header.is_async, "async "), (header.is_unsafe, "unsafe ")];
        let qualifiers = qualifiers.map(|(holds, text)| word(holds, text)).concat();
        format!(
            "{qualifiers}fn {path}{}{}{}",
            self.parameters(generics),
            self.signature(sig),
            self.predicates(generics)
        )
    }

    fn signature(&self, signature: &FunctionSignature) -> String {
        let inputs = signature.inputs.iter().map(|(name, ty)| match (&name[..], self.ty(ty)) {
            ("self", ty) if ty.ends_with("Self") => ty.replace("Self", "self"),
            (_, ty) => format!("{name}: {ty}"),
        });
        format!("({}){}", join(inputs, ", "), self.returned(signature.output.as_ref()))
    }

    fn returned(&self, ty: Option<&Type>) -> String {
        after(" -> ", ty.map(|ty| self.ty(ty)).unwrap_or_default())
    }

    fn arguments(&self, arguments: Option<&GenericArgs>) -> String {
        match arguments {
            None => String::new(),
            Some(GenericArgs::AngleBracketed { args, constraints }) => {
                let arguments = args.iter().map(|argument| match argument {
                    GenericArg::Lifetime(lifetime) => lifetime.clone(),
                    GenericArg::Type(ty) => self.ty(ty),
                    GenericArg::Const(constant) => constant.expr.clone(),
                    GenericArg::Infer => "_".to_owned(),
                });
                let constraints = constraints.iter().map(|constraint| match &constraint.binding {
                    AssocItemConstraintKind::Equality(term) => format!("{} = {}", constraint.name, self.term(term)),
                    AssocItemConstraintKind::Constraint(bounds) => {
                        format!("{}: {}", constraint.name, self.bounds(bounds))
                    }
                });
                angled(join(arguments.chain(constraints), ", "))
            }
            Some(GenericArgs::Parenthesized { inputs, output }) => {
                format!("({}){}", join(inputs.iter().map(|ty| self.ty(ty)), ", "), self.returned(output.as_ref()))
            }
            Some(GenericArgs::ReturnTypeNotation) => "(..)".to_owned(),
        }
    }

    fn term(&self, term: &Term) -> String {
        match term {
            Term::Type(ty) => self.ty(ty),
            Term::Constant(constant) => constant.expr.clone(),
        }
    }
}

pub(super) fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts).join(separator)
}

/// `text` if it holds, or else nothing.
pub(super) fn word(holds: bool, text: &str) -> &str {
    if holds { text } else { "" }
}

/// `text` after `lead`, unless it is empty.
pub(super) fn after(lead: &str, text: String) -> String {
    if text.is_empty() { text } else { format!("{lead}{text}") }
}

fn angled(text: String) -> String {
    if text.is_empty() { text } else { format!("<{text}>") }
}
