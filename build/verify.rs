//! Holds the bindings against real headers with C static assertions. Nothing compiled is ever run.

use std::fs;
use std::path::Path;

use super::Result;
use super::describe::{self, Layout};
use super::model::{Field, Item, Kind, Module};
use super::preprocessed::Preprocessed;
use super::sdk::Headers;

/// Checks the modules of the headers' vendor, and returns the names that an older SDK lacks.
pub fn verify(
    modules: &[Module],
    headers: &Headers,
    mut build: cc::Build,
    scratch: &Path,
) -> Result<Vec<String>> {
    let modules: Vec<_> =
        modules.iter().filter(|module| module.api.vendor() == headers.vendor).collect();
    let items: Vec<_> = modules.iter().flat_map(|module| &module.items).collect();
    build.include(&headers.include).std("c11").warnings(false).cargo_warnings(false);
    let compiler = Compiler { tool: build.try_get_compiler()?, headers, scratch };

    compiler.expect_to_judge()?;

    let expanded = compiler.preprocess(&probes(&items))?;
    let mut checks = Checks {
        header: &Preprocessed::new(&expanded),
        items: &items,
        list: Vec::new(),
        absent: Vec::new(),
    };
    for module in modules {
        let layouts = describe::layouts(module.api);
        for item in &module.items {
            let layout = layouts.iter().find(|layout| layout.name == item.name);
            checks.item(item, layout, headers.version < module.version);
        }
    }
    let failures = compiler.failures(&checks.list)?;
    if failures.is_empty() { Ok(checks.absent) } else { Err(headers.mismatch(&failures)) }
}

/// C text that makes the macros we care about visible in the preprocessor's output.
fn probes(items: &[&Item]) -> String {
    let probe = |Item { name, kind }: &&Item| match kind {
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

/// A constant C expression that must be true, and what it means if it is not.
struct Check {
    condition: String,
    failure: String,
}

struct Checks<'a> {
    header: &'a Preprocessed<'a>,
    items: &'a [&'a Item],
    list: Vec<Check>,
    absent: Vec<String>,
}

impl Checks<'_> {
    fn item(&mut self, Item { name, kind }: &Item, layout: Option<&Layout>, sdk_is_older: bool) {
        if let [symbol] = self.header.statement_after(&format!("symbol_{name}")) {
            if symbol != name {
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

        let c_name = self.c_type(name);
        if let Some(Layout { size, alignment, .. }) = layout {
            self.require(
                name,
                format!("sizeof({c_name}) == {size}"),
                format!("{name} is not {size} bytes long"),
            );
            self.require(
                name,
                format!("_Alignof({c_name}) == {alignment}"),
                format!("{name} is not aligned to {alignment} bytes"),
            );
        }
        match kind {
            Kind::Opaque => {}
            Kind::Alias { target } => {
                let target = self.c_type(target);
                self.require(
                    name,
                    has_type(&format!("({name} *)0"), &format!("{target} *")),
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
                self.require(
                    ty,
                    format!("({number}) == {value}"),
                    format!("{name} is not {value}"),
                );
            }
            Kind::Enum { constants, .. } => self.enum_constants(name, constants),
            Kind::Struct { tag, fields } => {
                self.fields(name, tag, fields, layout.map_or(&[], |layout| &layout.fields))
            }
            Kind::Function { parameters, output } => self.function(name, parameters, output),
        }
    }

    fn enum_constants(&mut self, name: &str, constants: &[(String, u32)]) {
        for (constant, value) in constants {
            // Retiring a constant breaks no binary, so any SDK may lack one.
            if self.header.has(constant) {
                self.require(
                    constant,
                    format!("{constant} == {value}"),
                    format!("{name}::{constant} is not {value}"),
                );
            } else {
                self.absent.push(constant.clone());
            }
        }
    }

    fn fields(&mut self, name: &str, tag: &str, fields: &[Field], places: &[(usize, usize)]) {
        // A new field can hide in padding, where it moves nothing.
        let members = self.header.members(tag);
        for member in
            members.iter().filter(|member| !fields.iter().any(|field| field.c_name == **member))
        {
            self.fail(name, format!("{name}.{member} is not in the bindings"));
        }
        let c_struct = self.c_type(name);
        for (Field { c_name, ty }, (offset, size)) in fields.iter().zip(places) {
            let (field, ty) = (format!("{name}.{c_name}"), self.c_type(ty));
            if !members.contains(&c_name.as_str()) {
                self.fail(name, format!("{field} is not in the header"));
                continue;
            }
            let place = format!("(({c_struct} *)0)->{c_name}");
            self.require(
                name,
                format!("offsetof({c_struct}, {c_name}) == {offset}"),
                format!("{field} is not at offset {offset}"),
            );
            self.require(
                name,
                format!("sizeof({place}) == {size}"),
                format!("{field} is not {size} bytes long"),
            );
            self.require(
                name,
                has_type(&format!("&{place}"), &format!("{ty} *")),
                format!("{field} is not a `{ty}`"),
            );
        }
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

    /// Translates a Rust type.
    fn c_type(&self, ty: &str) -> String {
        if let Some(pointee) = ty.strip_prefix("*const ") {
            return format!("{} const *", self.c_type(pointee));
        }
        if let Some(pointee) = ty.strip_prefix("*mut ") {
            return format!("{} *", self.c_type(pointee));
        }
        // A name that differs from its tag is a typedef; the others may have none.
        match (self.items.iter().find(|item| item.name == ty).map(|item| &item.kind), ty) {
            (Some(Kind::Opaque), _) => format!("struct {ty}"),
            (Some(Kind::Struct { tag, .. }), _) if tag == ty => format!("struct {ty}"),
            (Some(Kind::Enum { tag, .. }), _) if tag == ty => format!("enum {ty}"),
            (_, "usize") => "size_t".into(),
            (_, "u64") => "unsigned long long".into(),
            (_, "c_uint") => "unsigned int".into(),
            _ => ty.trim_start_matches("c_").into(),
        }
    }

    /// Adds a check whose failure points to the header that declares `name`.
    fn require(&mut self, name: &str, condition: String, failure: String) {
        let file = self.header.file_of(name).map(|file| format!(" ({file})"));
        self.list.push(Check { condition, failure: failure + &file.unwrap_or_default() });
    }

    fn fail(&mut self, name: &str, failure: String) {
        self.require(name, "0".into(), failure);
    }
}

fn has_type(expression: &str, ty: &str) -> String {
    format!("_Generic({expression}, {ty}: 1, default: 0)")
}

struct Compiler<'a> {
    tool: cc::Tool,
    headers: &'a Headers,
    scratch: &'a Path,
}

impl Compiler<'_> {
    /// Fails unless the compiler refuses a false assertion, since `CC=true` would accept anything.
    fn expect_to_judge(&self) -> Result<()> {
        let checks =
            ["1", "0"].map(|value| Check { condition: value.into(), failure: value.into() });
        if self.failures(&checks)? == ["0"] {
            return Ok(());
        }
        Err(self.misconfigured("does not refuse a false assertion"))
    }

    fn preprocess(&self, body: &str) -> Result<String> {
        const LAST_WORD: &str = "end_of_gpu_memcpy_sys";
        match self.run("-E", &format!("{body}{LAST_WORD}\n"))? {
            Ok(text) if text.contains(LAST_WORD) => Ok(text),
            Ok(_) => Err(self.misconfigured("does not print the preprocessed headers")),
            Err(diagnostics) => Err(self.broken(&diagnostics)),
        }
    }

    /// What each check that is false means.
    fn failures(&self, checks: &[Check]) -> Result<Vec<String>> {
        // Every compiler quotes the file name of an error, so each check gets a name of its own.
        let label = |index: usize| format!("check-{index}-of-gpu-memcpy-sys");
        let assertion = |(index, check): (usize, &Check)| {
            format!("#line 1 \"{}\"\n_Static_assert({}, \"\");\n", label(index), check.condition)
        };
        let body: String = checks.iter().enumerate().map(assertion).collect();
        let Err(diagnostics) =
            self.run(if self.tool.is_like_msvc() { "-Zs" } else { "-fsyntax-only" }, &body)?
        else {
            return Ok(Vec::new());
        };
        let failed =
            checks.iter().enumerate().filter(|(index, _)| diagnostics.contains(&label(*index)));
        let failures: Vec<_> = failed.map(|(_, check)| check.failure.clone()).collect();
        if failures.is_empty() { Err(self.broken(&diagnostics)) } else { Ok(failures) }
    }

    /// The compiler's output for the headers followed by `body`, or its complaints.
    fn run(&self, mode: &str, body: &str) -> Result<std::result::Result<String, String>> {
        let path = self.scratch.join(format!("verify-{}.c", self.headers.vendor));
        fs::write(&path, format!("#include <stddef.h>\n{}{body}", self.headers.prelude()))?;
        let output = self.tool.to_command().args(["-w", mode]).arg(&path).output();
        let output = output.map_err(|error| {
            format!("cannot run the C compiler {}: {error}", self.tool.path().display())
        })?;
        let [stdout, stderr] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ok(match output.status.success() {
            true => Ok(stdout),
            false if mode == "-E" => Err(stderr),
            // MSVC reports to standard output.
            false => Err(stderr + &stdout),
        })
    }

    fn misconfigured(&self, symptom: &str) -> Box<dyn std::error::Error> {
        let compiler = self.tool.path().display();
        format!(
            "the C compiler `{compiler}` {symptom}, so it can verify nothing; check CC and CFLAGS"
        )
        .into()
    }

    fn broken(&self, diagnostics: &str) -> Box<dyn std::error::Error> {
        format!("the C compiler cannot read {}:\n{diagnostics}", self.headers).into()
    }
}
