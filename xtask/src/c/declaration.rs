//! Spells the types of rulite-c's signatures and structs in C.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail};
use syn::ext::IdentExt;
use syn::{
    Expr, ExprLit, GenericArgument, Ident, ItemType, Lit, PathArguments, PathSegment, PointerMutability, ReturnType,
    Type,
};

#[derive(Default)]
pub(super) struct Speller {
    /// The aliases of callbacks' types, which are spelled out where they are used.
    pub(super) callbacks: HashMap<String, ItemType>,
    /// Every `TfLite` type that has come up.
    pub(super) mentioned: BTreeSet<String>,
    /// The type parameter of the alias that is being spelled out, and what it stands for.
    parameter: Option<(Ident, Type)>,
}

impl Speller {
    /// The declaration of `name`, which may be empty, as a `ty`.
    pub(super) fn declare(&mut self, ty: &Type, name: &str) -> Result<String> {
        self.qualified(ty, name, false)
    }

    /// The declaration of a function, or of a pointer to one.
    pub(super) fn function(&mut self, name: &str, parameters: &[String], output: &ReturnType) -> Result<String> {
        let name = format!("{name}({})", if parameters.is_empty() { "void".into() } else { parameters.join(", ") });
        match output {
            ReturnType::Default => Ok(format!("void {name}")),
            ReturnType::Type(_, ty) => self.declare(ty, &name),
        }
    }

    fn qualified(&mut self, ty: &Type, name: &str, is_const: bool) -> Result<String> {
        match ty {
            Type::Reference(to) => self.pointer(&to.elem, to.mutability.is_none(), name, is_const),
            Type::Ptr(to) => {
                self.pointer(&to.elem, matches!(to.mutability, PointerMutability::Const(_)), name, is_const)
            }
            Type::Array(array) => match number(&array.len)? {
                0 => self.declare(&array.elem, &format!("{name}[]")),
                len => self.declare(&array.elem, &format!("{name}[{len}]")),
            },
            Type::FnPtr(callback) => {
                let named =
                    callback.inputs.iter().map(|input| (&input.ty, input.name.as_ref().map(|it| c_name(&it.0))));
                let parameters = named.map(|(ty, name)| self.declare(ty, &name.unwrap_or_default()));
                let parameters = parameters.collect::<Result<Vec<_>>>()?;
                self.function(&format!("(*{name})"), &parameters, &callback.output)
            }
            Type::Path(path) => self.named(path.path.segments.last().context("a type has no name")?, name, is_const),
            _ => bail!("the type of `{name}` has no spelling in C"),
        }
    }

    fn pointer(&mut self, target: &Type, target_is_const: bool, name: &str, is_const: bool) -> Result<String> {
        self.qualified(target, &format!("*{}{name}", if is_const { "const " } else { "" }), target_is_const)
    }

    fn named(&mut self, ty: &PathSegment, name: &str, is_const: bool) -> Result<String> {
        let rust = ty.ident.to_string();
        if let Some((_, argument)) = self.parameter.clone().filter(|(parameter, _)| *parameter == ty.ident) {
            return self.qualified(&argument, name, is_const);
        }
        if let Some(alias) = self.callbacks.get(&rust).cloned() {
            self.parameter = alias.generics.type_params().map(|it| it.ident.clone()).zip(argument(ty).cloned()).next();
            return self.declare(&alias.ty, name);
        }
        let c = match (&*rust, argument(ty)) {
            ("Option" | "Cell" | "ManuallyDrop" | "StartOf", Some(inner)) => {
                return self.qualified(inner, name, is_const);
            }
            ("Mut" | "Out" | "Box" | "Kept", Some(target)) => return self.pointer(target, false, name, is_const),
            ("KeptConst", Some(target)) => return self.pointer(target, true, name, is_const),
            ("IntArray", _) => return Ok(format!("TfLiteIntArray *{name}")),
            ("FloatArray", _) => return Ok(format!("TfLiteFloatArray *{name}")),
            ("Text", _) => return Ok(format!("const char *{name}")),
            ("Ellipsis", _) => return Ok("...".into()),
            ("VaList", _) => "va_list".into(),
            ("c_void" | "c_char" | "c_int", _) => rust.replace("c_", ""),
            ("i8" | "i16" | "i32" | "i64", _) => rust.replace('i', "int") + "_t",
            ("u8" | "u16" | "u32" | "u64", _) => rust.replace('u', "uint") + "_t",
            ("usize", _) => "size_t".into(),
            ("f32", _) => "float".into(),
            ("f64", _) => "double".into(),
            ("bool", _) => rust,
            _ if rust.starts_with("TfLite") => {
                self.mentioned.insert(rust.clone());
                rust
            }
            _ => bail!("`{rust}`, the type of `{name}`, has no spelling in C"),
        };
        Ok(format!("{}{c} {name}", if is_const { "const " } else { "" }).trim_end().into())
    }
}

/// The first argument of a generic type that is itself a type.
fn argument(ty: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &ty.arguments else { return None };
    arguments.args.iter().find_map(|argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None })
}

/// A name without what only Rust needs: `r#`, and the mark of being unused.
pub(super) fn c_name(name: &Ident) -> String {
    name.unraw().to_string().trim_start_matches('_').into()
}

pub(super) fn number(expression: &Expr) -> Result<i64> {
    match expression {
        Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) => Ok(literal.base10_parse()?),
        Expr::Unary(negative) if matches!(negative.op, syn::UnOp::Neg(_)) => Ok(-number(&negative.expr)?),
        _ => bail!("the header needs plain numbers"),
    }
}
