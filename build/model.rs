//! The bindings as data: what bindgen yields, what is committed, and what the C check asserts.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Cuda,
    Hip,
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Cuda,
    Cudart,
    Hip,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Cudart, Self::Hip];

    pub fn vendor(self) -> Vendor {
        match self {
            Self::Cuda | Self::Cudart => Vendor::Cuda,
            Self::Hip => Vendor::Hip,
        }
    }

    /// The name of the generated file.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda.rs",
            Self::Cudart => "cudart.rs",
            Self::Hip => "hip.rs",
        }
    }
}

/// An SDK's major and minor version.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

pub struct Module {
    pub api: Api,
    /// The SDK that the items were generated from.
    pub version: Version,
    pub items: Vec<Item>,
}

impl Module {
    pub fn function_names(&self) -> impl Iterator<Item = String> {
        let functions = self.items.iter().filter(|item| matches!(item.kind, Kind::Function { .. }));
        functions.map(|item| item.name.clone())
    }
}

#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub kind: Kind,
}

/// Types are in Rust's spelling, and a `tag` is what follows `struct` or `enum` in C.
#[derive(Clone)]
pub enum Kind {
    Opaque,
    Alias { target: String },
    Enum { tag: String, constants: Vec<(String, u32)> },
    Struct { tag: String, fields: Vec<Field> },
    Constant { ty: String, value: u64 },
    Function { parameters: Vec<String>, output: String },
}

#[derive(Clone)]
pub struct Field {
    pub c_name: String,
    pub ty: String,
}
