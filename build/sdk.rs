//! Finds the installed SDKs.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use super::Result;
use super::model::{Vendor, Version};

const SELECTION: &str = "GPU_MEMCPY_SYS_SDKS";

/// A variable's value, unless it is unset or empty.
fn variable(name: &str) -> Result<Option<String>> {
    println!("cargo::rerun-if-env-changed={name}");
    match env::var(name) {
        Err(env::VarError::NotPresent) => Ok(None),
        // The value may be printed, and Cargo would read a second line of it as an instruction.
        Ok(value) if !value.contains(['\n', '\r']) => {
            Ok(Some(value).filter(|value| !value.is_empty()))
        }
        _ => Err(format!("{name} must be a single line of UTF-8").into()),
    }
}

/// The folders that may hold a vendor's `include` and `lib`.
pub struct Roots {
    /// The variable that chose them, if one did.
    pub variable: Option<&'static str>,
    pub folders: Vec<PathBuf>,
}

impl Roots {
    pub fn of(vendor: Vendor) -> Result<Self> {
        let usual: &[&str] = match vendor {
            Vendor::Cuda => &["/usr/local/cuda", "/opt/cuda", "/usr"],
            Vendor::Hip => &["/opt/rocm", "/usr"],
        };
        for name in variables(vendor) {
            let Some(value) = variable(name)? else { continue };
            if !Path::new(&value).is_absolute() {
                return Err(format!("{name} is `{value}`, but must be an absolute path").into());
            }
            return Ok(Self::new(Some(name), &[&value]));
        }
        Ok(Self::new(None, usual))
    }

    fn new(variable: Option<&'static str>, roots: &[&str]) -> Self {
        // CUDA keeps each architecture's files under `targets/`, and conda's packages have no links
        // to them from the root.
        let subfolders: &[&str] = match env::var("CARGO_CFG_TARGET_ARCH").as_deref() {
            Ok("aarch64") => &["targets/sbsa-linux", "targets/aarch64-linux"],
            _ => &["targets/x86_64-linux"],
        };
        let mut folders = Vec::new();
        for root in roots.iter().map(Path::new) {
            folders.extend(subfolders.iter().map(|sub| root.join(sub)).filter(|sub| sub.is_dir()));
            folders.push(root.to_owned());
        }
        Self { variable, folders }
    }

    /// Says that none of the folders has `file`.
    pub fn missing_file_message(&self, file: &str) -> String {
        let folders: Vec<_> =
            self.folders.iter().map(|folder| folder.display().to_string()).collect();
        let source = self.variable.map(|name| format!("{name} is wrong: ")).unwrap_or_default();
        format!("{source}there is no {file} under {}", folders.join(" or "))
    }
}

fn variables(vendor: Vendor) -> [&'static str; 2] {
    match vendor {
        Vendor::Cuda => ["CUDA_PATH", "CUDA_HOME"],
        Vendor::Hip => ["HIP_PATH", "ROCM_PATH"],
    }
}

/// The header that marks an SDK and holds its version.
fn version_header(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Cuda => "cuda.h",
        Vendor::Hip => "hip/hip_version.h",
    }
}

/// One vendor's installed headers.
pub struct Headers {
    pub vendor: Vendor,
    pub version: Version,
    pub include: PathBuf,
}

impl Headers {
    /// The SDKs that `GPU_MEMCPY_SYS_SDKS` names, or else all that are installed.
    pub fn selected() -> Result<Vec<Self>> {
        let demanded = variable(SELECTION)?;
        let vendors = match &demanded {
            Some(names) => names.split(',').map(parse_vendor).collect::<Result<_>>()?,
            None => vec![Vendor::Cuda, Vendor::Hip],
        };
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for vendor in vendors {
            let roots = Roots::of(vendor)?;
            match Self::find(vendor, &roots)? {
                Some(headers) => found.push(headers),
                None => missing.push(format!(
                    "no {vendor} headers: {}; set {}",
                    roots.missing_file_message(&format!("include/{}", version_header(vendor))),
                    variables(vendor)[0],
                )),
            }
        }
        if found.is_empty() || (demanded.is_some() && !missing.is_empty()) {
            return Err(missing.join("\n").into());
        }
        Ok(found)
    }

    /// The headers under `roots`. Finding none is an error if a variable chose the roots.
    pub fn find(vendor: Vendor, roots: &Roots) -> Result<Option<Self>> {
        let marker = format!("include/{}", version_header(vendor));
        match roots.folders.iter().find(|folder| folder.join(&marker).is_file()) {
            Some(root) => Self::at(vendor, root).map(Some),
            None if roots.variable.is_some() => Err(roots.missing_file_message(&marker).into()),
            None => Ok(None),
        }
    }

    pub fn at(vendor: Vendor, root: &Path) -> Result<Self> {
        let include = root.join("include");
        let path = include.join(version_header(vendor));
        let bytes = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let text = String::from_utf8_lossy(&bytes);
        let number = |name: &str| {
            let definition = text.lines().find_map(|line| {
                let value = line.trim().strip_prefix("#define")?.trim().strip_prefix(name)?;
                value.split_whitespace().next()?.parse::<u32>().ok()
            });
            definition.ok_or_else(|| format!("{} does not define {name}", path.display()))
        };
        let version = match vendor {
            Vendor::Cuda => {
                number("CUDA_VERSION").map(|code| Version(code / 1000, code % 1000 / 10))?
            }
            Vendor::Hip => Version(number("HIP_VERSION_MAJOR")?, number("HIP_VERSION_MINOR")?),
        };
        let headers = Self { vendor, version, include };
        if vendor == Vendor::Hip && version < Version(6, 0) {
            return Err(format!(
                "{headers} has an older HIP_MEMCPY3D; HIP 6.0 is the least. \
                 Set HIP_PATH to a newer SDK, or {SELECTION}=cuda to leave HIP out"
            )
            .into());
        }
        Ok(headers)
    }

    /// The start of a C file that includes these headers.
    pub fn prelude(&self) -> String {
        format!("#define GPU_MEMCPY_SYS_{}\n{}", self.vendor, include_str!("../wrapper.h"))
    }

    /// The error for bindings that differ from these headers.
    pub fn mismatch(&self, differences: &[String]) -> Box<dyn std::error::Error> {
        format!("the bindings do not match {self}:\n  {}", differences.join("\n  ")).into()
    }
}

impl fmt::Display for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.vendor, self.version, self.include.display())
    }
}

fn parse_vendor(name: &str) -> Result<Vendor> {
    match name.trim().to_ascii_lowercase().as_str() {
        "cuda" => Ok(Vendor::Cuda),
        "hip" => Ok(Vendor::Hip),
        _ => {
            Err(format!("{SELECTION} names `{name}`; it takes `cuda`, `hip` or `cuda,hip`").into())
        }
    }
}
