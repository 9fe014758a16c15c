//! Checks the bindings against real headers with C static assertions. Nothing compiled is ever run.

mod compiler;
mod report;

use std::path::Path;

use super::Result;
use super::describe::{self, Layout};
use super::exceptions::{SPARE_WORDS, as_declared, as_typed_in_c};
use super::model::{Field, Item, Kind, Module};
use super::preprocessed::{Member, Preprocessed};
use super::sdk::Headers;
use compiler::Compiler;
use report::{Check, Claim};

/// Checks the modules of the headers' vendor, and returns the names that an older SDK lacks.
pub fn verify(
    modules: &[Module],
    headers: &Headers,
    mut build: cc::Build,
    scratch: &Path,
) -> Result<Vec<String>> {
    let modules: Vec<_> =
        modules.iter().filter(|module| module.api.vendor() == headers.vendor).collect();
    let declared = |module: &Module| -> Vec<_> {
        module
            .items
            .iter()
            .filter_map(|item| as_declared(item, headers.version))
            .map(as_typed_in_c)
            .collect()
    };
    let items: Vec<_> = modules.iter().flat_map(|module| declared(module)).collect();
    let layouts: Vec<_> = modules.iter().flat_map(|module| describe::layouts(module.api)).collect();
    build.include(&headers.include).std("c11").warnings(false).cargo_warnings(false);
    let compiler = Compiler { tool: build.try_get_compiler()?, headers, scratch };

    compiler.check_that_assertions_work()?;

    let expanded = compiler.preprocess(&probes(&items))?;
    let mut checks = Checks {
        header: &Preprocessed::new(&expanded),
        items: &items,
        layouts: &layouts,
        list: Vec::new(),
        absent: Vec::new(),
    };
    for module in modules {
        for item in declared(module) {
            checks.item(&item, headers.version < module.version);
        }
    }
    let failures = report::differences(&checks.list, &compiler)?;
    if failures.is_empty() { Ok(checks.absent) } else { Err(headers.mismatch(&failures)) }
}

/// C text that makes the macros we care about visible in the preprocessor's output.
fn probes(items: &[Item]) -> String {
    let probe = |Item { name, kind }: &Item| match kind {
        Kind::Constant { .. } => format!("#ifdef {name}\nmacro_{name} {name};\n#endif\n"),
        Kind::Function { .. } => {
            // C programs call the unversioned name, which a macro turns into the exported one.
            let called = name.rsplit_once("_v").map_or(name.as_str(), |(stem, _)| stem);
            format!("#ifdef {called}\nsymbol_{name} {called};\n#endif\n")
        }
        _ => String::new(),
    };
    items.iter().map(probe).collect()
}

struct Checks<'a> {
    header: &'a Preprocessed<'a>,
    items: &'a [Item],
    layouts: &'a [Layout],
    list: Vec<Check>,
    absent: Vec<String>,
}

impl<'a> Checks<'a> {
    fn item(&mut self, Item { name, kind }: &Item, sdk_is_older: bool) {
        // A type that has no name in C is checked through the field that holds it.
        if self.items.iter().any(|owner| owner.has_field_of_unnamed_type(name)) {
            return;
        }
        if let [symbol] = self.header.statement_after(&format!("symbol_{name}")) {
            // If the plain name still means the first version, C programs call ours by its full name.
            if symbol != name && name.strip_suffix("_v2") != Some(symbol) {
                return self.fail(symbol, format!("{name} is exported as {symbol}"));
            }
        }
        let declared_as = match kind {
            Kind::Constant { .. } => &format!("macro_{name}"),
            Kind::Enum { tag, .. } | Kind::Struct { tag, .. } if !self.header.has(name) => tag,
            _ => name,
        };
        if !self.header.has(declared_as) {
            return if sdk_is_older {
                self.absent.push(name.clone())
            } else {
                self.fail(name, format!("{name} is not declared"))
            };
        }

        match kind {
            Kind::Opaque => {}
            Kind::Alias { target } => {
                let pointer = self.c_pointer_to(target);
                self.require(
                    name,
                    has_type(&format!("({name} *)0"), &pointer),
                    format!("{name} is not `{target}`"),
                );
            }
            Kind::Constant { ty, value } => {
                // A special handle is a number cast to a pointer, which no static assertion may use.
                let number = self
                    .header
                    .statement_after(declared_as)
                    .join(" ")
                    .replace(&format!("( {ty} )"), "");
                self.compare(ty, name.clone(), number, value);
            }
            Kind::Enum { constants, .. } => self.enum_constants(name, constants),
            Kind::Struct { tag, .. } => self.fields(name, name, "", 0, &self.header.members(tag)),
            Kind::Function { parameters, output, .. } => self.function(name, parameters, output),
        }
        if let Some(layout) = self.layout(name) {
            let (c_name, size) = (self.c_type(name), self.size(kind, layout));
            self.compare(
                name,
                format!("the alignment of {name}"),
                format!("_Alignof({c_name})"),
                layout.alignment,
            );
            self.compare(name, format!("the size of {name}"), format!("sizeof({c_name})"), size);
        }
    }

    fn layout(&self, name: &str) -> Option<&'a Layout> {
        self.layouts.iter().find(|layout| layout.name == name)
    }

    /// The size that the type should have in C. If the struct ends in an array, this is a C
    /// expression, because the size of a `long` depends on the target and rustc measured the host.
    fn size(&self, kind: &Kind, layout: &Layout) -> String {
        let Kind::Struct { fields, .. } = kind else { return layout.size.to_string() };
        match (fields.last().and_then(Field::array), &layout.fields[fields.len() - 1..]) {
            (Some((word, len)), [(offset, _)]) => {
                format!("{offset} + {len} * sizeof({})", self.c_type(word))
            }
            // This SDK's struct ends before one of our fields.
            (_, [_, (offset, _), ..]) => offset.to_string(),
            _ => layout.size.to_string(),
        }
    }

    fn enum_constants(&mut self, name: &str, constants: &[(String, u32)]) {
        for (constant, value) in constants {
            // Retiring a constant breaks no binary, so any SDK may lack one.
            if self.header.has(constant) {
                self.compare(name, format!("{name}::{constant}"), constant.clone(), value);
            } else {
                self.absent.push(constant.clone());
            }
        }
    }

    /// Checks the fields of the type `owner`, which lies at `path` and offset `base` within `root`.
    fn fields(&mut self, root: &str, owner: &str, path: &str, base: usize, members: &[Member<'_>]) {
        let item = self.items.iter().find(|item| item.name == owner);
        let (Some(item @ Item { kind: kind @ Kind::Struct { fields, .. }, .. }), Some(layout)) =
            (item, self.layout(owner))
        else {
            return self.fail(root, format!("{owner} is not a struct of the bindings"));
        };
        // A new field can hide in padding, where it moves nothing.
        let is_ours = |name: &str| fields.iter().any(|field| field.c_name == name);
        let unbound = |member: &Member<'_>| match (
            member.name,
            member.members.first().and_then(|first| first.name),
        ) {
            (None, Some(first)) if is_ours(first) || is_ours(SPARE_WORDS) => None,
            (Some(name), _) | (None, Some(name)) if !is_ours(name) => {
                Some(format!("{root}.{path}{name} is not in the bindings"))
            }
            _ => None,
        };

        let (c_root, mut later_members) = (self.c_type(root), members.iter().peekable());
        for (field @ Field { c_name, ty }, &(offset, size)) in fields.iter().zip(&layout.fields) {
            // A new field is reported before the fields that it moves.
            while let Some(failure) = later_members.peek().and_then(|member| unbound(member)) {
                self.fail(root, failure);
                later_members.next();
            }
            later_members.next();
            let (path, offset) = (format!("{path}{c_name}"), base + offset);
            let mut candidates = members.iter().flat_map(|member| match member.name {
                Some(_) => std::slice::from_ref(member),
                None => &member.members,
            });
            let Some(member) = candidates.find(|member| member.name == Some(c_name)) else {
                self.fail(root, format!("{root}.{path} is not in the header"));
                continue;
            };
            let (place, start) =
                (format!("(({c_root} *)0)->{path}"), format!("offsetof({c_root}, {path})"));
            let require = |this: &mut Self, condition: String, failure: String| {
                this.require(root, condition, format!("{root}.{path} {failure}"));
            };
            let quantity = |quantity: &str| format!("the {quantity} of {root}.{path}");
            if let Some((word, _)) = field.array() {
                // A union may have taken the array's first word, so only its end is fixed.
                self.compare(
                    root,
                    quantity("end"),
                    format!("{start} + sizeof({place})"),
                    self.size(kind, layout),
                );
                require(
                    self,
                    has_type(&format!("&{place}[0]"), &self.c_pointer_to(word)),
                    format!("is not an array of `{}`", self.c_type(word)),
                );
                continue;
            }
            self.compare(root, quantity("offset"), start, offset);
            self.compare(root, quantity("size"), format!("sizeof({place})"), size);
            if item.has_field_of_unnamed_type(ty) {
                self.fields(root, ty, &format!("{path}."), offset, &member.members);
            } else {
                require(
                    self,
                    has_type(&format!("&{place}"), &self.c_pointer_to(ty)),
                    format!("is not a `{}`", self.c_type(ty)),
                );
            }
        }
        later_members.filter_map(unbound).for_each(|failure| self.fail(root, failure));
    }

    fn function(&mut self, name: &str, parameters: &[String], output: &str) {
        let parameters: Vec<_> = parameters.iter().map(|ty| self.c_type(ty)).collect();
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let pointer = format!("{} (*)({parameters})", self.c_type(output));
        self.require(
            name,
            has_type(&format!("&{name}"), &pointer),
            format!("{name} does not have the signature `{pointer}`"),
        );
        if self.header.statement_after(name).iter().any(|token| token.trim_matches('_') == "asm") {
            self.fail(name, format!("{name} is exported under another name"));
        }
    }

    /// The C spelling of a pointer to the Rust type `ty`, which may be a nullable function of one
    /// parameter.
    fn c_pointer_to(&self, ty: &str) -> String {
        match ty.split_once('(').and_then(|(_, rest)| rest.split_once(')')) {
            Some((parameter, _)) => format!("void (**)({})", self.c_type(parameter.trim())),
            None => format!("{} *", self.c_type(ty)),
        }
    }

    /// The C spelling of a Rust type.
    fn c_type(&self, ty: &str) -> String {
        if let Some(pointee) = ty.strip_prefix("*const ") {
            return format!("{} const *", self.c_type(pointee));
        }
        if let Some(pointee) = ty.strip_prefix("*mut ") {
            return format!("{} *", self.c_type(pointee));
        }
        // A name that differs from its tag is a typedef. One that equals its tag may have no
        // typedef, so it needs `struct` or `enum` in front.
        match (self.items.iter().find(|item| item.name == ty).map(|item| &item.kind), ty) {
            (Some(Kind::Opaque), _) => format!("struct {ty}"),
            (Some(Kind::Struct { tag, .. }), _) if tag == ty => format!("struct {ty}"),
            (Some(Kind::Enum { tag, .. }), _) if tag == ty => format!("enum {ty}"),
            (_, "usize") => "size_t".into(),
            (_, "u32") => "unsigned int".into(),
            (_, "u64") => "unsigned long long".into(),
            (_, "f32") => "float".into(),
            (_, "c_uchar" | "c_ushort" | "c_uint") => ty.replace("c_u", "unsigned "),
            _ => ty.trim_start_matches("c_").into(),
        }
    }

    /// Adds a check whose failure points to the header that declares `item`.
    fn add(&mut self, item: &str, claim: Claim) {
        let file = self.header.file_of(item).map(String::from);
        self.list.push(Check { item: item.into(), file, claim });
    }

    fn require(&mut self, item: &str, condition: String, failure: String) {
        self.add(item, Claim::Holds { condition, failure });
    }

    fn compare(
        &mut self,
        item: &str,
        quantity: String,
        in_header: String,
        in_bindings: impl ToString,
    ) {
        self.add(item, Claim::Equal { quantity, in_header, in_bindings: in_bindings.to_string() });
    }

    fn fail(&mut self, name: &str, failure: String) {
        self.require(name, "0".into(), failure);
    }
}

fn has_type(expression: &str, ty: &str) -> String {
    format!("_Generic({expression}, {ty}: 1, default: 0)")
}
