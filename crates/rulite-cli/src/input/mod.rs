//! From the files on the command line to one tensor for each of a model's inputs, for each run.
//!
//! Files are [read](Inputs::read) without the model, so that `bench` can leave that out of its figures, and then
//! [fitted](Given::fit) to it.

mod array;
mod kind;
#[cfg(feature = "images")]
mod picture;
mod samples;
mod seeded;
mod series;
#[cfg(feature = "sound")]
mod sound;
mod table;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use rulite::metadata::Content;
use rulite::{EntryPoint, Model, Port, Tensor};

pub(crate) use self::kind::Kind;
pub(crate) use self::series::Part;
use self::series::Parts;
use self::table::Table;
use crate::npy;
use crate::published::Published;
use crate::terminal::{counted, listed, note, tensor_type};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Inputs")]
pub(crate) struct Inputs {
    /// An .npz archive of all inputs; or, once for each input, an .npy array, an image, sound, a CSV table or raw .bin bytes
    #[arg(short, long, value_name = "[NAME=]FILE", value_hint = ValueHint::FilePath)]
    pub(crate) input: Vec<PathBuf>,
    /// Without --input, the seed of the made-up values
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "input")]
    seed: u64,
    /// Take floats for a quantized input as real values, and quantize them
    #[arg(long)]
    quantize: bool,
    #[cfg(feature = "images")]
    #[command(flatten)]
    scaling: picture::Scaling,
    #[cfg(feature = "sound")]
    #[command(flatten)]
    sampling: sound::Sampling,
    #[command(flatten)]
    dialect: table::Dialect,
}

/// What the files hold.
pub(crate) struct Given<'a> {
    flags: &'a Inputs,
    has_files: bool,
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
    #[cfg(feature = "sound")]
    Sound(sound::Clip),
    Table(Table),
}

trait Seekable: BufRead + Seek + Send + Sync {}
impl<T: BufRead + Seek + Send + Sync> Seekable for T {}

impl Inputs {
    pub(crate) fn read(&self) -> Result<Given<'_>> {
        self.read_files(&self.input)
    }

    /// Reads these in the place of those after `--input`.
    pub(crate) fn read_files(&self, files: &[PathBuf]) -> Result<Given<'_>> {
        let mut values = Vec::new();
        for (position, argument) in files.iter().enumerate() {
            let (address, path) = match argument.to_str().and_then(|text| text.split_once('=')) {
                Some((name, path)) if !argument.exists() => (Address::Name(name.to_owned()), Path::new(path)),
                _ => (Address::Position(position), argument.as_path()),
            };
            values.extend(self.read_file(path, address).with_context(|| format!("cannot read {}", path.display()))?);
        }
        Ok(Given { flags: self, has_files: !files.is_empty(), values })
    }

    fn read_file(&self, path: &Path, address: Address) -> Result<Vec<(Address, Value)>> {
        let file = File::open(path)?;
        let facts = file.metadata()?;
        ensure!(!facts.is_dir(), "it is a folder, which only `rulite run` takes, for a model with one input");
        let (mut file, len): (Box<dyn Seekable>, _) = if facts.is_file() {
            (Box::new(BufReader::new(file)), facts.len())
        } else {
            let piped = read_all(file)?;
            let len = piped.len() as u64;
            (Box::new(Cursor::new(piped)), len)
        };
        let start = file.fill_buf()?;
        let is_text = !start.contains(&0) || encoding_rs::Encoding::for_bom(start).is_some();
        let starts_with_numbers = is_text && start.iter().any(u8::is_ascii_digit);
        let value = match Kind::of(path, start).or(starts_with_numbers.then_some(Kind::Table)) {
            Some(Kind::Raw) => Value::Raw(read_all(file)?),
            _ if len == 0 => bail!("it is empty"),
            Some(Kind::Archive) => {
                let is_workbook = path.extension().is_some_and(|ending| ending == "xlsx" || ending == "ods");
                ensure!(!is_workbook, "it is a workbook; save the sheet as CSV");
                let arrays = npy::read_archive(file)?.into_iter();
                return Ok(arrays.map(|(name, array)| (Address::Name(name), Value::Array(array))).collect());
            }
            Some(Kind::Array) => Value::Array(npy::read(&mut file, len)?),
            #[cfg(feature = "images")]
            Some(Kind::Picture) => Value::Picture(picture::Picture::read(&read_all(file)?)?),
            #[cfg(not(feature = "images"))]
            Some(Kind::Picture) => bail!("this rulite was built without images; build it with `--features images`"),
            #[cfg(feature = "sound")]
            Some(Kind::Sound) => Value::Sound(sound::Clip(file)),
            #[cfg(not(feature = "sound"))]
            Some(Kind::Sound) => bail!("this rulite was built without sound; build it with `--features sound`"),
            Some(Kind::Table) => {
                ensure!(len <= table::MOST_BYTES, "a table may have 2 GiB; split it");
                Value::Table(Table::read(&read_all(file)?, &self.dialect).context("as a table")?)
            }
            Some(Kind::Model) => bail!("it is a model, not an input; name one model, and then its inputs"),
            None => {
                bail!("it is not .npy, .npz, an image, sound or a table; to pass raw bytes, end its name with .bin")
            }
        };
        Ok(vec![(address, value)])
    }

    /// Whether a file of this kind is meant for the input, and does not just lie beside those that are.
    pub(crate) fn suits(&self, kind: Kind, port: &Port, content: Option<Content>) -> bool {
        let takes_sound = matches!(content, Some(Content::Audio { .. }));
        #[cfg(feature = "sound")]
        let takes_sound = takes_sound || self.sampling.sample_rate.is_some();
        let is_flat = port.info().shape.iter().filter(|&&size| size > 4).count() <= 1;
        let has_free_sides =
            port.shape_signature().is_some_and(|dims| dims.iter().skip(1).filter(|it| it.is_none()).count() > 1);
        let takes_pictures =
            content == Some(Content::Image) || port.info().shape.rank() == 4 || !is_flat || has_free_sides;
        match kind {
            Kind::Array | Kind::Archive | Kind::Raw => true,
            Kind::Sound => takes_sound,
            Kind::Picture => takes_pictures && !takes_sound,
            Kind::Table => !takes_sound && content != Some(Content::Image) && port.info().shape.rank() < 4,
            Kind::Model => false,
        }
    }
}

fn read_all(mut file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Given<'_> {
    /// The first picture, as it was read.
    #[cfg(feature = "images")]
    pub(crate) fn photo(&self) -> Option<&image::RgbaImage> {
        self.values.iter().find_map(|(_, value)| if let Value::Picture(it) = value { Some(&it.0) } else { None })
    }

    /// One tensor for each input, in order and of its type: those of the first run.
    pub(crate) fn fit(self, model: &Model, entry_point: &EntryPoint) -> Result<Vec<Tensor>> {
        let mut examples = self.examples(model, entry_point)?;
        if examples.len() > 1 {
            note(format_args!("using the first of {} rows or windows", examples.len()));
        }
        examples.select(0)?;
        Ok(examples.tensors)
    }

    pub(crate) fn examples(mut self, model: &Model, entry_point: &EntryPoint) -> Result<Examples> {
        let (flags, ports) = (self.flags, entry_point.inputs());
        #[cfg(feature = "images")]
        if flags.scaling.is_given() && self.photo().is_none() {
            note("--mean and --std have no effect, because no input is an image");
        }
        if !self.has_files && !ports.is_empty() {
            note(format_args!("no --input, so using made-up values (seed {})", flags.seed));
            return Ok(Examples { tensors: seeded::inputs(model, ports, flags.seed)?, series: Vec::new() });
        }
        if let ([(_, Value::Table(table))], 2..) = (&self.values[..], ports.len()) {
            let names = listed(ports.iter().map(Port::name));
            let cure = format!("the model has several inputs; give a file for each, or name the columns {names}");
            let columns = table.by_name(ports).context(cure)?.into_iter().enumerate();
            self.values =
                columns.map(|(position, column)| (Address::Position(position), Value::Table(column))).collect();
        }

        let mut series = Vec::<(usize, Box<dyn Parts>)>::new();
        let mut fit = |position, port: &Port, value| -> Result<Tensor> {
            let described = || Published::of(model).input(entry_point, port).cloned();
            let parts: Box<dyn Parts> = match value {
                Value::Array(array) => return array::fit(array, port, flags.quantize, || described()?.content),
                Value::Raw(bytes) => return array::from_raw(&bytes, port),
                #[cfg(feature = "images")]
                Value::Picture(picture) => return picture.fit(port, &flags.scaling, described().as_ref()),
                #[cfg(feature = "sound")]
                Value::Sound(clip) => {
                    let (content, has_state) = (described().and_then(|it| it.content), !model.variables().is_empty());
                    Box::new(clip.fit(port, &flags.sampling, content, has_state)?)
                }
                Value::Table(table) => Box::new(table.fit(port)?),
            };
            if let Some((_, other)) = series.first().filter(|(_, other)| other.len() != parts.len()) {
                bail!(
                    "its file has {} rows or windows, but another has {}; make them as long",
                    parts.len(),
                    other.len()
                );
            }
            let (_, first) = parts.get(0)?;
            series.push((position, parts));
            Ok(first)
        };
        let values = ports.iter().zip(assign(self.values, ports)?).enumerate();
        let fitted = values
            .map(|(at, (port, value))| fit(at, port, value).with_context(|| format!("input {}", describe(at, port))));
        Ok(Examples { tensors: fitted.collect::<Result<_>>()?, series })
    }
}

/// The inputs of one run, or of one for each row of a table or window of a clip.
pub(crate) struct Examples {
    /// Those of the run that was selected last.
    pub(crate) tensors: Vec<Tensor>,
    /// What changes from run to run, with its input's position.
    series: Vec<(usize, Box<dyn Parts>)>,
}

impl Examples {
    pub(crate) fn len(&self) -> usize {
        self.series.first().map_or(1, |(_, parts)| parts.len())
    }

    pub(crate) fn select(&mut self, run: usize) -> Result<Option<Part>> {
        let mut first = None;
        for (position, parts) in &self.series {
            let (part, tensor) = parts.get(run)?;
            (self.tensors[*position], first) = (tensor, first.or(Some(part)));
        }
        Ok(first)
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
