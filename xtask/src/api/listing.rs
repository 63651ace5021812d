//! One library's API as text, an item to a line.

use anyhow::{Result, bail};
use rustdoc_types::{Attribute, Crate, Id, Impl, Item, ItemEnum, ReprKind, StructKind, Trait, Type, VariantKind};

use super::exports::{self, Export, Exports};
use super::syntax::{Syntax, after, join, word};
use crate::packages::Package;

/// Traits that the compiler implements and that stable Rust cannot name.
const UNSTABLE_TRAITS: &[&str] = &["Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"];

pub(super) struct Listing {
    pub(super) text: String,
    /// The lines that name something private, hidden or of a crate that is not offered.
    pub(super) leaks: Vec<String>,
}

pub(super) fn of(library: &Package, documented: &Crate, exports: &Exports) -> Result<Listing> {
    let text = format!("// The public API of {}. `cargo xtask api` writes this file.\n", library.name);
    let listing = Listing { text, leaks: Vec::new() };
    let mut writer = Writer { library: &library.name, documented, syntax: Syntax::new(documented, exports), listing };
    for feature in &library.features {
        writer.line(0, format!("feature {feature}{}", word(library.default_features.contains(feature), " (default)")));
    }
    for export in exports::of_crate(documented) {
        writer.export(&export)?;
    }
    Ok(writer.listing)
}

struct Writer<'a> {
    library: &'a str,
    documented: &'a Crate,
    syntax: Syntax<'a>,
    listing: Listing,
}

impl<'a> Writer<'a> {
    fn line(&mut self, depth: usize, line: String) {
        for name in self.syntax.take_unoffered() {
            self.listing.leaks.push(format!("{}: `{name}` in `{line}`", self.library));
        }
        self.listing.text += &format!("{}{line}\n", "    ".repeat(depth));
    }

    /// Those of `ids` that are neither private nor hidden.
    fn items(&self, ids: &'a [Id]) -> impl Iterator<Item = &'a Item> + use<'a> {
        let index = &self.documented.index;
        ids.iter().filter_map(|id| index.get(id))
    }

    fn export(&mut self, Export { path, item, through }: &Export<'a>) -> Result<()> {
        let (syntax, marks) = (&self.syntax, String::from_iter(through.iter().chain([item]).map(|item| marks(item))));
        match &item.inner {
            ItemEnum::Module(_) => self.line(0, format!("{marks}mod {path}")),
            ItemEnum::Use(import) => {
                let source = import.id.map_or(import.source.clone(), |id| syntax.name(&id, &import.source));
                self.line(0, format!("{marks}use {path} = {source}"));
            }
            ItemEnum::Function(function) => self.line(0, marks + &syntax.function(path, function)),
            ItemEnum::Constant { type_, .. } => self.line(0, format!("{marks}const {path}: {}", syntax.ty(type_))),
            ItemEnum::TypeAlias(alias) => {
                let (parameters, ty) = (syntax.parameters(&alias.generics), syntax.ty(&alias.type_));
                self.line(0, format!("{marks}type {path}{parameters} = {ty}"));
            }
            ItemEnum::Struct(it) => {
                let (body, fields) = match &it.kind {
                    StructKind::Unit => (String::new(), &[][..]),
                    StructKind::Tuple(fields) if fields.iter().all(Option::is_none) => (" { .. }".to_owned(), &[][..]),
                    StructKind::Tuple(fields) => (self.tuple(fields), &[][..]),
                    StructKind::Plain { fields, has_stripped_fields } => {
                        (word(*has_stripped_fields, " { .. }").to_owned(), &fields[..])
                    }
                };
                let (parameters, predicates) = (syntax.parameters(&it.generics), syntax.predicates(&it.generics));
                self.line(0, format!("{marks}struct {path}{parameters}{body}{predicates}"));
                self.items(fields).try_for_each(|field| self.member(path, field))?;
                self.implementations(path, item.id, &it.impls)?;
            }
            ItemEnum::Enum(it) => {
                let (parameters, predicates) = (syntax.parameters(&it.generics), syntax.predicates(&it.generics));
                self.line(0, format!("{marks}enum {path}{parameters}{predicates}"));
                self.items(&it.variants).try_for_each(|variant| self.member(path, variant))?;
                self.implementations(path, item.id, &it.impls)?;
            }
            ItemEnum::Trait(it) => self.definition_of_trait(&marks, path, it)?,
            other => bail!("`{path}` is a {:?}, which xtask/src/api/listing.rs cannot write yet", other.item_kind()),
        }
        Ok(())
    }

    fn definition_of_trait(&mut self, marks: &str, path: &str, it: &'a Trait) -> Result<()> {
        // A supertrait that users cannot name is how a trait is sealed.
        let bounds = it.bounds.iter().map(|bound| match (self.syntax.bound(bound), self.syntax.take_unoffered()) {
            (bound, unoffered) if unoffered.is_empty() => bound,
            _ => "(sealed)".to_owned(),
        });
        let bounds = after(": ", join(bounds, " + "));
        let (parameters, predicates) = (self.syntax.parameters(&it.generics), self.syntax.predicates(&it.generics));
        let (safety, objects) = (word(it.is_unsafe, "unsafe "), word(it.is_dyn_compatible, " // dyn compatible"));
        self.line(0, format!("{marks}{safety}trait {path}{parameters}{bounds}{predicates}{objects}"));
        for member in self.items(&it.items) {
            self.member(path, member)?;
            if matches!(&member.inner, ItemEnum::Function(function) if function.has_body) {
                self.listing.text.insert_str(self.listing.text.len() - 1, " { .. }");
            }
        }
        // Those for the crate's own types are listed with the types.
        for item in self.items(&it.implementations) {
            if let ItemEnum::Impl(it) = &item.inner
                && it.blanket_impl.is_none()
                && self.local_type(&it.for_).is_none()
            {
                self.line(1, self.header(it));
            }
        }
        Ok(())
    }

    /// A type's methods by name, and then its traits: on one line all that need only their names.
    fn implementations(&mut self, path: &str, own: Id, ids: &'a [Id]) -> Result<()> {
        let (mut methods, mut plain, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for item in self.items(ids) {
            let ItemEnum::Impl(it) = &item.inner else { continue };
            let Some(implemented) = &it.trait_ else {
                let is_bounded = self.header(it).contains(": ");
                methods.extend(self.items(&it.items).map(|method| (method, is_bounded.then_some(it))));
                continue;
            };
            if it.blanket_impl.is_some() || it.is_negative || UNSTABLE_TRAITS.contains(&&implemented.path[..]) {
                continue;
            }
            // A conversion into another of the crate's types belongs to that type, if it is public.
            if self.local_type(&it.for_).is_some_and(|ty| ty != own) {
                continue;
            }
            let (name, header) = (self.syntax.path(implemented), self.header(it));
            if name.contains('<')
                || header.contains(": ")
                || header.contains('{')
                || self.local_type(&it.for_).is_none()
            {
                others.push((header, self.syntax.take_unoffered()));
            } else {
                plain.push(name);
            }
        }
        if !plain.is_empty() {
            plain.sort();
            self.line(1, format!("impl {} for {path}", plain.join(" + ")));
        }
        others.sort();
        for (header, unoffered) in others {
            self.listing.leaks.extend(unoffered.iter().map(|name| format!("{}: `{name}` in `{header}`", self.library)));
            self.line(1, header);
        }
        methods.sort_by_key(|(method, _)| &method.name);
        for (method, bounded) in methods {
            self.member(path, method)?;
            if let Some(it) = bounded {
                let note = format!(" // in {}", self.header(it));
                self.listing.text.insert_str(self.listing.text.len() - 1, &note);
            }
        }
        Ok(())
    }

    /// The type's id, if this crate defines it.
    fn local_type(&self, ty: &Type) -> Option<Id> {
        let Type::ResolvedPath(path) = ty else { return None };
        self.documented.paths.get(&path.id).is_none_or(|summary| summary.crate_id == 0).then_some(path.id)
    }

    /// `impl Trait for Type`, with its associated types.
    fn header(&self, it: &'a Impl) -> String {
        let syntax = &self.syntax;
        let implemented = it.trait_.as_ref().map_or(String::new(), |path| format!("{} for ", syntax.path(path)));
        let types = self.items(&it.items).filter_map(|item| match &item.inner {
            ItemEnum::AssocType { type_: Some(ty), .. } => {
                Some(format!(" {{ type {} = {} }}", name(item), syntax.ty(ty)))
            }
            _ => None,
        });
        let (parameters, predicates) = (syntax.parameters(&it.generics), syntax.predicates(&it.generics));
        format!("impl{parameters} {implemented}{}{predicates}{}", syntax.ty(&it.for_), String::from_iter(types))
    }

    fn member(&mut self, owner: &str, item: &'a Item) -> Result<()> {
        let (syntax, path) = (&self.syntax, format!("{owner}::{}", name(item)));
        let line = match &item.inner {
            ItemEnum::Function(function) => syntax.function(&path, function),
            ItemEnum::StructField(ty) => format!("{path}: {}", syntax.ty(ty)),
            ItemEnum::AssocConst { type_, .. } => format!("const {path}: {}", syntax.ty(type_)),
            ItemEnum::AssocType { bounds, .. } => format!("type {path}{}", after(": ", syntax.bounds(bounds))),
            ItemEnum::Variant(variant) => {
                let body = match &variant.kind {
                    VariantKind::Plain => String::new(),
                    VariantKind::Tuple(fields) => self.tuple(fields),
                    VariantKind::Struct { fields, .. } => {
                        let fields = self.items(fields).map(|field| format!("{}: {}", name(field), self.field(field)));
                        format!(" {{ {} }}", join(fields, ", "))
                    }
                };
                let value = variant.discriminant.as_ref().map(|it| it.value.clone()).unwrap_or_default();
                format!("{path}{body}{}", after(" = ", value))
            }
            other => bail!("`{path}` is a {:?}, which xtask/src/api/listing.rs cannot write yet", other.item_kind()),
        };
        self.line(1, marks(item) + &line);
        Ok(())
    }

    fn tuple(&self, fields: &[Option<Id>]) -> String {
        let field = |id: &Option<Id>| id.map_or("_".to_owned(), |id| self.field(&self.documented.index[&id]));
        format!("({})", join(fields.iter().map(field), ", "))
    }

    fn field(&self, field: &Item) -> String {
        if let ItemEnum::StructField(ty) = &field.inner { self.syntax.ty(ty) } else { "_".to_owned() }
    }
}

fn name(item: &Item) -> &str {
    item.name.as_deref().unwrap_or_default()
}

/// The attributes that users can depend on.
fn marks(item: &Item) -> String {
    let marks = item.attrs.iter().filter_map(|attribute| match attribute {
        Attribute::NonExhaustive => Some("#[non_exhaustive] ".to_owned()),
        Attribute::Repr(repr) if repr.kind != ReprKind::Rust => Some(format!("#[repr({:?})] ", repr.kind)),
        // rustdoc gives conditions only as the compiler's own debugging text.
        Attribute::Other(text) if text.contains("CfgTrace") => {
            let feature = text.split_once(r#"name: "feature", value: Some(""#)?.1.split('"').next()?;
            Some(format!("#[cfg(feature = {feature:?})] "))
        }
        _ => None,
    });
    marks.chain(item.deprecation.iter().map(|_| "#[deprecated] ".to_owned())).collect()
}
