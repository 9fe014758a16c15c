//! Runs bindgen, and reduces its output to the catalog's items under their public names.

use std::collections::HashMap;

use super::exceptions::{LEFT_OPAQUE, SPARE_WORDS};
use super::model::{Api, Field, Item, Kind, Module};
use super::sdk::Headers;
use super::{Result, catalog};

/// bindgen cannot evaluate a macro with a cast, so each one goes through a variable with this prefix.
const VALUE_OF: &str = "value_of_";

/// The names that bindgen invents for unnamed types and fields contain these.
const UNNAMED_TYPE: &str = "__bindgen_ty_";
const UNNAMED_FIELD: &str = "__bindgen_anon_";

/// The vendor's modules, with whichever catalog items and `functions` the headers have.
pub fn generate(headers: &Headers, functions: &[String]) -> Result<Vec<Module>> {
    let apis: Vec<_> = Api::ALL.into_iter().filter(|api| api.vendor() == headers.vendor).collect();
    let source = run_bindgen(headers, &apis, functions)?;
    let mut output = Output::new(syn::parse_file(&source)?);
    output.source = &source;
    output.public_names =
        apis.iter().flat_map(|&api| catalog::types(api)).map(|entry| entry.0).collect();
    output.name_the_types_of_fields();

    let module = |api| {
        let types = catalog::types(api).iter().map(|(name, _)| (*name, output.type_kind(name)));
        let constants =
            catalog::constants(api).iter().map(|(name, ty, _)| (*name, output.constant(name, ty)));
        let functions = functions.iter().map(|name| (name.as_str(), output.function(name)));
        let mut items = Vec::new();
        for (name, kind) in types.chain(constants).chain(functions) {
            let kind = kind.map_err(|error| headers.mismatch(&[format!("{name}: {error}")]))?;
            items.extend(kind.map(|kind| Item { name: name.into(), kind }));
        }
        Ok(Module { api, version: headers.version, items })
    };
    apis.iter().copied().map(module).collect()
}

fn run_bindgen(headers: &Headers, apis: &[Api], functions: &[String]) -> Result<String> {
    let mut builder = bindgen::builder()
        .clang_arg(format!("-I{}", headers.include.display()))
        .default_enum_style(bindgen::EnumVariation::NewType {
            is_bitfield: false,
            is_global: false,
        })
        .generate_comments(false)
        .layout_tests(true)
        .formatter(bindgen::Formatter::None)
        .allowlist_var(format!("{VALUE_OF}.*"));
    let mut source = headers.prelude();
    for &api in apis {
        for (name, _) in catalog::types(api) {
            builder = builder.allowlist_type(name);
        }
        for (name, ..) in catalog::constants(api) {
            source += &format!(
                "#ifdef {name}\nstatic const size_t {VALUE_OF}{name} = (size_t){name};\n#endif\n"
            );
        }
    }
    for name in functions {
        builder = builder.allowlist_function(name);
    }
    // bindgen panics, with its own explanation, when it finds no libclang.
    let run =
        std::panic::AssertUnwindSafe(|| builder.header_contents("wrapper.h", &source).generate());
    let bindings = std::panic::catch_unwind(run)
        .map_err(|_| "bindgen could not run; install libclang (Debian: libclang-dev) or set LIBCLANG_PATH")?
        .map_err(|error| format!("bindgen cannot read {headers}: {error}"))?;
    Ok(bindings.to_string())
}

/// bindgen's items, by name.
#[derive(Default)]
struct Output<'a> {
    source: &'a str,
    public_names: Vec<&'static str>,
    aliases: HashMap<String, syn::Type>,
    /// This holds the unions too, and `unions` says which they are.
    structs: HashMap<String, syn::ItemStruct>,
    unions: Vec<String>,
    enum_constants: HashMap<String, Vec<syn::ImplItem>>,
    values: HashMap<String, syn::Expr>,
    functions: HashMap<String, syn::ForeignItemFn>,
}

impl Output<'_> {
    fn new(file: syn::File) -> Self {
        let mut output = Self::default();
        for item in file.items {
            match item {
                syn::Item::Type(alias) => {
                    drop(output.aliases.insert(alias.ident.to_string(), *alias.ty))
                }
                syn::Item::Struct(item) => {
                    drop(output.structs.insert(item.ident.to_string(), item))
                }
                syn::Item::Union(syn::ItemUnion { attrs, ident, fields, .. }) => {
                    output.unions.push(ident.to_string());
                    let mut item: syn::ItemStruct = syn::parse_quote!(struct #ident #fields);
                    item.attrs = attrs;
                    output.structs.insert(ident.to_string(), item);
                }
                syn::Item::Const(item) => {
                    drop(output.values.insert(item.ident.to_string(), *item.expr))
                }
                // The typedef of an enum is `use self::tag as name`.
                syn::Item::Use(syn::ItemUse { tree: syn::UseTree::Path(path), .. }) => {
                    if let syn::UseTree::Rename(syn::UseRename { ident, rename, .. }) = *path.tree {
                        output.aliases.insert(rename.to_string(), syn::parse_quote!(#ident));
                    }
                }
                syn::Item::Impl(block) => {
                    if let Some(name) = type_name(&block.self_ty) {
                        output.enum_constants.entry(name).or_default().extend(block.items);
                    }
                }
                syn::Item::ForeignMod(block) => {
                    for item in block.items {
                        if let syn::ForeignItem::Fn(function) = item {
                            output.functions.insert(function.sig.ident.to_string(), function);
                        }
                    }
                }
                _ => {}
            }
        }
        output
    }

    /// Where C gives a field's type no name, makes `Owner_field` an alias of bindgen's name for it.
    /// The catalog lists each owner before the types of its fields.
    fn name_the_types_of_fields(&mut self) {
        for owner in self.public_names.clone() {
            let fields = self.definition(owner).map(|found| found.fields.clone());
            for field in fields.into_iter().flatten() {
                if let (Some(name), true) = (&field.ident, has_no_c_name(&field.ty)) {
                    self.aliases.insert(format!("{owner}_{name}"), field.ty);
                }
            }
        }
    }

    /// The size that bindgen's layout test gives a type.
    fn size_of(&self, name: &str) -> Option<usize> {
        let (_, test) = self.source.split_once(&format!("\"Size of {name}\""))?;
        test.split_once('-')?.1.split_once("usize")?.0.trim().parse().ok()
    }

    /// The struct or enum at the end of a chain of typedefs.
    fn definition(&self, name: &str) -> Option<&syn::ItemStruct> {
        self.structs.get(name).or_else(|| self.definition(&type_name(self.aliases.get(name)?)?))
    }

    /// The public name that defines the struct or enum behind `name`.
    fn owner(&self, name: &str) -> Option<&'static str> {
        let tag = &self.definition(name)?.ident;
        let has_tag =
            |public: &&str| self.definition(public).is_some_and(|found| found.ident == *tag);
        self.public_names.iter().copied().find(has_tag)
    }

    /// Spells a type with public names only.
    fn spell(&self, ty: &syn::Type) -> Result<String> {
        if let syn::Type::Ptr(pointer) = ty {
            let is_const = matches!(pointer.mutability, syn::PointerMutability::Const(_));
            return Ok(format!(
                "*{} {}",
                if is_const { "const" } else { "mut" },
                self.spell(&pointer.elem)?
            ));
        }
        if let syn::Type::Array(array) = ty {
            return Ok(format!("[{}; {}]", self.spell(&array.elem)?, integer(&array.len)?));
        }
        if let Some(function) = nullable_function(ty) {
            let parameters = function.inputs.iter().map(|input| self.spell(&input.ty));
            let parameters = parameters.collect::<Result<Vec<_>>>()?.join(", ");
            let output = match &function.output {
                syn::ReturnType::Type(_, ty) => format!(" -> {}", self.spell(ty)?),
                syn::ReturnType::Default => String::new(),
            };
            return Ok(format!("Option<unsafe extern \"C\" fn({parameters}){output}>"));
        }
        let name = type_name(ty).ok_or("it has a type that cannot be bound")?;
        if self.public_names.contains(&name.as_str()) {
            return Ok(name);
        }
        match self.aliases.get(&name) {
            Some(target) if self.owner(&name).is_none() => self.spell(target),
            _ if name == "c_ulonglong" => Ok("u64".into()),
            _ => Ok(self.owner(&name).map_or(name, String::from)),
        }
    }

    fn type_kind(&self, name: &str) -> Result<Option<Kind>> {
        let Some(definition) = self.definition(name).filter(|_| self.owner(name) == Some(name))
        else {
            let target = self.aliases.get(name).map(|target| self.spell(target)).transpose()?;
            return Ok(target.map(|target| Kind::Alias { target }));
        };
        if LEFT_OPAQUE.contains(&name) {
            return Ok(Some(Kind::Opaque));
        }
        let tag = definition.ident.to_string();
        if let Some(items) = self
            .enum_constants
            .get(&tag)
            .filter(|_| matches!(definition.fields, syn::Fields::Unnamed(_)))
        {
            // An enum is `c_int` on MSVC and `c_uint` elsewhere. Both have 32 bits.
            let integer = definition.fields.iter().find_map(|field| type_name(&field.ty));
            if !matches!(integer.as_deref(), Some("c_uint" | "c_int")) {
                return Err("it is not a 32-bit enum".into());
            }
            let mut constants = items.iter().map(enum_constant).collect::<Result<Vec<_>>>()?;
            constants.retain(|(name, _)| catalog::is_bound(name));
            return Ok(Some(Kind::Enum { tag, constants }));
        }
        let is_plain =
            |repr: &syn::Attribute| repr.parse_args::<syn::Ident>().is_ok_and(|repr| repr == "C");
        if !definition
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("repr"))
            .all(is_plain)
        {
            return Err("it is packed or over-aligned".into());
        }
        if definition
            .fields
            .iter()
            .any(|field| field.ident.as_ref().is_some_and(|name| name == "_unused"))
        {
            return Ok(Some(Kind::Opaque));
        }
        let is_union = self.unions.contains(&tag);
        let tag = if tag.contains(UNNAMED_TYPE) { name.into() } else { tag };
        Ok(Some(Kind::Struct { tag, fields: self.fields(definition)?, is_union }))
    }

    fn fields(&self, definition: &syn::ItemStruct) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        // Go backwards, so that the `SPARE_WORDS` array is already known when a union that took its
        // first word is reached.
        for field in definition.fields.iter().rev() {
            let name = field.ident.as_ref().ok_or("it has an unnamed field")?.to_string();
            if name.starts_with(UNNAMED_FIELD) {
                self.add_unnamed_union(&field.ty, &mut fields)?;
                continue;
            }
            let ty = self.spell(&field.ty).map_err(|error| format!("field {name}: {error}"))?;
            // bindgen adds an underscore to a name that is a keyword.
            fields.insert(
                0,
                Field { c_name: if name == "type_" { "type".into() } else { name }, ty },
            );
        }
        Ok(fields)
    }

    /// Puts an unnamed union before the `later` fields, in the way that `SPARE_WORDS` describes.
    fn add_unnamed_union(&self, ty: &syn::Type, later: &mut Vec<Field>) -> Result<()> {
        let name = type_name(ty)
            .filter(|name| self.unions.contains(name))
            .ok_or("it has an unnamed struct")?;
        let first =
            self.fields(&self.structs[&name])?.into_iter().next().ok_or("it has an empty union")?;
        let spare = later.first_mut().filter(|field| field.c_name == SPARE_WORDS);
        let bound_type = match spare.and_then(|field| {
            Some((field.array().map(|(word, len)| (word.to_owned(), len))?, field))
        }) {
            Some(((word, len), field)) => {
                field.ty = format!("[{word}; {}]", len + 1);
                word
            }
            None => {
                later.insert(0, first.clone());
                first.ty
            }
        };
        let is_wide = bound_type == "c_long" && std::env::var_os("CARGO_CFG_WINDOWS").is_none();
        match self.size_of(&name) {
            Some(size) if size == if is_wide { 8 } else { 4 } => Ok(()),
            _ => Err(format!(
                "the union that holds {} is not as large as a `{bound_type}`",
                first.c_name
            )
            .into()),
        }
    }

    fn constant(&self, name: &str, ty: &str) -> Result<Option<Kind>> {
        let value = self.values.get(&format!("{VALUE_OF}{name}")).map(integer).transpose()?;
        Ok(value.map(|value| Kind::Constant { ty: ty.into(), value }))
    }

    fn function(&self, name: &str) -> Result<Option<Kind>> {
        let Some(function) = self.functions.get(name) else { return Ok(None) };
        if function.attrs.iter().any(|attribute| attribute.path().is_ident("link_name")) {
            return Err("it is exported under another name".into());
        }
        let mut parameters = Vec::new();
        for input in &function.sig.inputs {
            if let syn::FnArg::Typed(parameter) = input {
                parameters.push(self.spell(&parameter.ty)?);
            }
        }
        parameters.extend(function.sig.variadic.iter().map(|_| "...".into()));
        let output = match &function.sig.output {
            syn::ReturnType::Type(_, ty) => self.spell(ty)?,
            syn::ReturnType::Default => "()".into(),
        };
        Ok(Some(Kind::Function { parameters, output, form: None }))
    }
}

fn type_name(ty: &syn::Type) -> Option<String> {
    let syn::Type::Path(path) = ty else { return None };
    Some(path.path.segments.last()?.ident.to_string())
}

fn has_no_c_name(ty: &syn::Type) -> bool {
    type_name(ty).is_some_and(|name| name.contains(UNNAMED_TYPE))
}

/// The function in `Option<fn(…)>`.
fn nullable_function(ty: &syn::Type) -> Option<&syn::TypeFnPtr> {
    let syn::Type::Path(path) = ty else { return None };
    let syn::PathArguments::AngleBracketed(generics) = &path.path.segments.last()?.arguments else {
        return None;
    };
    match generics.args.first()? {
        syn::GenericArgument::Type(syn::Type::FnPtr(function)) => Some(function),
        _ => None,
    }
}

fn enum_constant(item: &syn::ImplItem) -> Result<(String, u32)> {
    let syn::ImplItem::Const(constant) = item else { return Err("it is not a plain enum".into()) };
    let value = integer(&constant.expr).map_err(|error| format!("{}: {error}", constant.ident))?;
    // The enum has 32 bits, so a negative constant keeps its bits.
    Ok((constant.ident.to_string(), value as u32))
}

/// The number in `7`, `-7` or `Newtype(7)`, in two's complement.
fn integer(expression: &syn::Expr) -> Result<u64> {
    match expression {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(number), .. }) => {
            Ok(number.base10_parse()?)
        }
        syn::Expr::Call(call) if call.args.len() == 1 => integer(&call.args[0]),
        syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => {
            integer(expr).map(u64::wrapping_neg)
        }
        _ => Err("its value is not an integer".into()),
    }
}
