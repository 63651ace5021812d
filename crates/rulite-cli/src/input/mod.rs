//! From the files on the command line to one tensor for each of a model's inputs.
//!
//! Files are [read](Inputs::read) without the model, so that `bench` can leave that out of its figures, and then
//! [fitted](Given::fit) to it.

mod array;
#[cfg(feature = "images")]
mod picture;
mod seeded;
mod sound;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use rulite::{EntryPoint, Model, Port, Tensor};

use crate::npy;
use crate::published::Published;
use crate::terminal::{counted, listed, note, tensor_type};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Inputs")]
pub(crate) struct Inputs {
    /// An .npz archive of all inputs; or, once for each input, an .npy array, an image or raw .bin bytes
    #[arg(short, long, value_name = "[NAME=]FILE", value_hint = ValueHint::FilePath)]
    input: Vec<PathBuf>,
    /// Without --input, the seed of the made-up values
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "input")]
    seed: u64,
    /// Take floats for a quantized input as real values, and quantize them
    #[arg(long)]
    quantize: bool,
    #[cfg(feature = "images")]
    #[command(flatten)]
    scaling: picture::Scaling,
}

/// What the files hold.
pub(crate) struct Given<'a> {
    flags: &'a Inputs,
    values: Vec<(Address, Value)>,
}

/// Which input a value is for.
enum Address {
    Position(usize),
    /// An input's name, or `arr_N`.
    Name(String),
}

enum Value {
    Array(Tensor),
    Raw(Vec<u8>),
    #[cfg(feature = "images")]
    Picture(picture::Picture),
}

impl Inputs {
    /// The same flags, with more files.
    pub(crate) fn with_files(&self, files: &[PathBuf]) -> Self {
        Self { input: [&self.input, files].concat(), ..self.clone() }
    }

    pub(crate) fn read(&self) -> Result<Given<'_>> {
        let mut values = Vec::new();
        for (position, argument) in self.input.iter().enumerate() {
            let (address, path) = match argument.to_str().and_then(|text| text.split_once('=')) {
                Some((name, path)) if !argument.exists() => (Address::Name(name.to_owned()), Path::new(path)),
                _ => (Address::Position(position), argument.as_path()),
            };
            values.extend(read_file(path, address).with_context(|| format!("cannot read {}", path.display()))?);
        }
        Ok(Given { flags: self, values })
    }
}

fn read_file(path: &Path, address: Address) -> Result<Vec<(Address, Value)>> {
    trait Seekable: BufRead + Seek {}
    impl<T: BufRead + Seek> Seekable for T {}

    let file = File::open(path)?;
    let facts = file.metadata()?;
    let (mut file, len): (Box<dyn Seekable>, _) = if facts.is_file() {
        (Box::new(BufReader::new(file)), facts.len())
    } else {
        let piped = read_all(file)?;
        let len = piped.len() as u64;
        (Box::new(Cursor::new(piped)), len)
    };
    let value = match file.fill_buf()? {
        // Raw bytes may begin with anything, so only they go by the file's name.
        _ if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("bin")) => Value::Raw(read_all(file)?),
        [] => bail!("it is empty"),
        [b'P', b'K', ..] => {
            let arrays = npy::read_archive(file)?.into_iter();
            let named = arrays.map(|(name, array)| (Address::Name(name), Value::Array(array)));
            return Ok(named.collect());
        }
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => {
            bail!("it is WAV audio; save its samples as .npy, at the rate and length that `rulite inspect` shows")
        }
        start if start.starts_with(b"\x93NUMPY") => Value::Array(npy::read(&mut file, len)?),
        #[cfg(feature = "images")]
        _ => Value::Picture(
            picture::Picture::read(&read_all(file)?)?
                .context("it is not .npy, .npz or an image; to pass raw bytes, end its name with .bin")?,
        ),
        #[cfg(not(feature = "images"))]
        _ => bail!("it is not .npy or .npz, and this build reads no images; to pass raw bytes, end its name with .bin"),
    };
    Ok(vec![(address, value)])
}

fn read_all(mut file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Given<'_> {
    /// One tensor for each input, in order and of its type.
    pub(crate) fn fit(self, model: &Model, entry_point: &EntryPoint) -> Result<Vec<Tensor>> {
        let (flags, ports) = (self.flags, entry_point.inputs());
        #[cfg(feature = "images")]
        if flags.scaling.is_given() && !self.values.iter().any(|(_, value)| matches!(value, Value::Picture(_))) {
            note("--mean and --std have no effect, because no input is an image");
        }
        if flags.input.is_empty() && !ports.is_empty() {
            note(format_args!("no --input, so using made-up values (seed {})", flags.seed));
            return seeded::inputs(model, ports, flags.seed);
        }
        let fit = |(position, (port, value)): (usize, (&Port, Value))| {
            let tensor = match value {
                Value::Array(array) => {
                    array::fit(array, port, flags.quantize, || Published::of(model).input(entry_point, port)?.content)
                }
                Value::Raw(bytes) => array::from_raw(&bytes, port),
                #[cfg(feature = "images")]
                Value::Picture(picture) => {
                    picture.fit(port, &flags.scaling, Published::of(model).input(entry_point, port))
                }
            };
            tensor.with_context(|| format!("input {}", describe(position, port)))
        };
        ports.iter().zip(assign(self.values, ports)?).enumerate().map(fit).collect()
    }
}

/// Puts the values in the order of the inputs.
fn assign(values: Vec<(Address, Value)>, ports: &[Port]) -> Result<Vec<Value>> {
    let all = || listed(ports.iter().enumerate().map(|(position, port)| describe(position, port)));
    let (count, mut slots) = (values.len(), Vec::from_iter(ports.iter().map(|_| None)));
    ensure!(
        count == ports.len(),
        "the model takes {}, but got {count}; it takes: {}",
        counted(ports.len(), "input"),
        all()
    );

    for (address, value) in values {
        let position = match address {
            Address::Position(position) => position,
            Address::Name(_) if count == 1 => 0,
            Address::Name(name) => (ports.iter().position(|port| port.name() == name))
                .or_else(|| name.strip_prefix("arr_")?.parse().ok())
                .with_context(|| {
                    format!("no input is named {name:?}; use arr_0, arr_1, ... or the names of: {}", all())
                })?,
        };
        let slot = slots.get_mut(position).with_context(|| format!("there is no input {position}, only: {}", all()))?;
        ensure!(slot.replace(value).is_none(), "input {} was given twice", describe(position, &ports[position]));
    }
    Ok(slots.into_iter().flatten().collect())
}

fn describe(position: usize, port: &Port) -> String {
    format!("{position} {:?} ({})", port.name(), tensor_type(port.info()))
}
