//! Tensors to and from NumPy's `.npy` and `.npz` files.

use std::io::{self, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use rulite::{DType, Shape, Tensor, TensorInfo, TensorView};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::number;

/// The types that NumPy shares with models, with its letter for each. `ml_dtypes` saves bfloat16 as raw data.
const KINDS: [(DType, TypeChar); 15] = [
    (DType::Bool, TypeChar::Bool),
    (DType::I8, TypeChar::Int),
    (DType::I16, TypeChar::Int),
    (DType::I32, TypeChar::Int),
    (DType::I64, TypeChar::Int),
    (DType::U8, TypeChar::Uint),
    (DType::U16, TypeChar::Uint),
    (DType::U32, TypeChar::Uint),
    (DType::U64, TypeChar::Uint),
    (DType::F16, TypeChar::Float),
    (DType::F32, TypeChar::Float),
    (DType::F64, TypeChar::Float),
    (DType::BF16, TypeChar::RawData),
    (DType::Complex64, TypeChar::Complex),
    (DType::Complex128, TypeChar::Complex),
];

const RECORDS: &str = "it holds records; save a plain array";

/// Reads one array from a file of `file_len` bytes.
pub(crate) fn read(file: &mut dyn Read, file_len: u64) -> Result<Tensor> {
    let header = read_header(file)?;
    let shape: Shape = header.shape().iter().map(|&dim| usize::try_from(dim).unwrap_or(usize::MAX)).collect();
    let npyz::DType::Plain(stored) = header.dtype() else { bail!(RECORDS) };
    let kind = stored.type_char();
    let width = stored
        .num_bytes()
        .filter(|_| kind != TypeChar::Object)
        .context("it holds pickled Python objects; save numbers, or strings with `array.astype(bytes)`")?;
    let len = shape.elements().saturating_mul(width.max(1));
    ensure!(len as u64 <= file_len, "it is cut short: {stored} of shape {shape} takes {len} bytes");

    let known = KINDS.iter().find(|(dtype, letter)| (dtype.size(), *letter) == (Some(width), kind));
    let (info, word) = match (known, kind) {
        (Some(&(dtype, _)), _) => (TensorInfo::new(dtype, &shape), dtype.alignment()),
        (None, TypeChar::ByteStr) => (TensorInfo::new(DType::U8, [shape.elements(), width]), 1),
        (None, TypeChar::UnicodeStr) => (TensorInfo::new(DType::U32, [shape.elements(), width / 4]), 4),
        _ => bail!("no model takes NumPy's type {stored}; convert the array with `astype`"),
    };
    let mut tensor = Tensor::zeroed(info)?;
    let bytes = tensor.view_mut().into_bytes();
    file.read_exact(bytes).context("it is cut short or damaged")?;
    // An archive compares its checksum only at the end of a member.
    io::copy(file, &mut io::sink())?;

    if stored.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(word).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        tensor = to_row_major(&tensor, &shape, width)?;
    }
    match kind {
        TypeChar::ByteStr | TypeChar::UnicodeStr if width == 0 => {
            Ok(Tensor::zeroed(TensorInfo::new(DType::String, shape))?)
        }
        TypeChar::ByteStr => {
            let strings: Vec<_> = tensor.data::<u8>()?.chunks(width).map(unpadded).collect();
            Ok(Tensor::from_strings(shape, &strings)?)
        }
        TypeChar::UnicodeStr => {
            let text =
                |codes| unpadded::<u32>(codes).iter().map(|&code| char::from_u32(code)).collect::<Option<String>>();
            let strings: Option<Vec<_>> = tensor.data::<u32>()?.chunks(width / 4).map(text).collect();
            Ok(Tensor::from_strings(shape, &strings.context("a string in it is not valid Unicode")?)?)
        }
        _ => Ok(tensor),
    }
}

/// Screens the header for npyz, which trusts its stated length and its shape, and takes exponential time over brackets.
fn read_header(file: &mut dyn Read) -> Result<NpyHeader> {
    /// NumPy refuses longer ones too.
    const LONGEST: u64 = 10_000;
    const DAMAGED: &str = "this is not an .npy file that NumPy could read";

    let (mut magic, mut len) = ([0; 8], [0; 8]);
    file.read_exact(&mut magic).context(DAMAGED)?;
    let len_width = if magic[6] == 1 { 2 } else { 4 };
    file.read_exact(&mut len[..len_width]).context(DAMAGED)?;
    ensure!(u64::from_le_bytes(len) <= LONGEST, DAMAGED);
    let mut text = String::new();
    file.take(u64::from_le_bytes(len)).read_to_string(&mut text).context(DAMAGED)?;

    ensure!(!text.contains("[("), RECORDS);
    ensure!(!text.contains('['), "no model takes its type; convert the array with `astype`");
    ensure!(text.matches(['{', '(']).count() == 2, DAMAGED);
    let (dims, _) = text.split_once('(').and_then(|(_, rest)| rest.split_once(')')).context(DAMAGED)?;
    let mut dims = dims.split(',').map(str::trim).filter(|dim| !dim.is_empty());
    dims.try_fold(1u64, |product, dim| product.checked_mul(dim.parse::<u64>().ok()?.max(1))).context(DAMAGED)?;
    NpyHeader::from_reader(magic.chain(&len[..len_width]).chain(text.as_bytes())).context(DAMAGED)
}

fn unpadded<T: Default + PartialEq>(string: &[T]) -> &[T] {
    &string[..string.iter().rposition(|unit| *unit != T::default()).map_or(0, |last| last + 1)]
}

/// Reorders elements of `width` bytes that were stored with the first axis of `shape` fastest.
fn to_row_major(stored: &Tensor, shape: &Shape, width: usize) -> Result<Tensor> {
    let mut ordered = Tensor::zeroed(stored.info().clone())?;
    let (target, strides) = (ordered.view_mut().into_bytes(), shape.strides());
    for (mut rest, element) in stored.view().bytes().chunks(width.max(1)).enumerate() {
        let mut index = 0;
        for (dim, stride) in shape.iter().zip(&*strides) {
            index += rest % dim * stride;
            rest /= dim;
        }
        target[index * width..][..width].copy_from_slice(element);
    }
    Ok(ordered)
}

/// Reads every array of an archive, with its name.
pub(crate) fn read_archive(file: impl Read + Seek) -> Result<Vec<(String, Tensor)>> {
    let mut archive = ZipArchive::new(file).context("the archive is cut short or damaged")?;
    let members = 0..archive.len();
    let member = |index| {
        let mut member = archive.by_index(index)?;
        let (name, len) = (member.name()?.into_owned(), member.size());
        let tensor = read(&mut member, len).with_context(|| format!("member {name:?}"))?;
        Ok((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), tensor))
    };
    members.map(member).collect()
}

/// Writes one array. A type that NumPy lacks is widened to one that holds the same values.
pub(crate) fn write(file: &mut dyn Write, tensor: TensorView<'_>) -> Result<()> {
    let wider = match tensor.dtype() {
        DType::BF16 => Some(DType::F32),
        DType::I2 | DType::I4 => Some(DType::I8),
        DType::U4 => Some(DType::U8),
        _ => None,
    };
    if let Some((dtype, mut numbers)) = wider.zip(number::numbers(tensor)) {
        return write(file, number::from_numbers(TensorInfo::new(dtype, tensor.shape()), &mut numbers)?.view());
    }
    if tensor.dtype() == DType::String {
        let strings = tensor.strings()?;
        let width = strings.iter().map(<[u8]>::len).fold(1, usize::max);
        write_header(file, &format!("|S{width}"), tensor.shape())?;
        for string in strings.iter() {
            io::copy(&mut string.chain(io::repeat(0)).take(width as u64), file)?;
        }
        return Ok(());
    }
    let dtype = tensor.dtype();
    let kind = KINDS.iter().find(|(known, _)| *known == dtype).map(|(_, kind)| kind);
    let (kind, width) = kind.zip(dtype.size()).with_context(|| format!("NumPy has no type for {dtype} elements"))?;
    write_header(file, &format!("{}{kind}{width}", if width == 1 { '|' } else { '<' }), tensor.shape())?;
    Ok(file.write_all(tensor.bytes())?)
}

fn write_header(file: &mut dyn Write, type_string: &str, shape: &Shape) -> Result<()> {
    let shape: Vec<_> = shape.iter().map(|&dim| dim as u64).collect();
    let dtype = npyz::DType::Plain(type_string.parse()?);
    WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(file).write_header_only()?;
    Ok(())
}

/// Writes an archive of arrays, whose names must differ.
pub(crate) fn write_archive(file: &mut dyn Write, arrays: &[(String, TensorView<'_>)]) -> Result<()> {
    let mut archive = ZipWriter::new_stream(file);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, tensor) in arrays {
        archive.start_file(format!("{name}.npy"), options)?;
        write(&mut archive, *tensor).with_context(|| format!("output {name:?}"))?;
    }
    archive.finish()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file laid out as `numpy.save` does it.
    fn saved(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Result<Tensor> {
        let header =
            format!("{:117}\n", format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}"));
        let file = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat();
        read(&mut &file[..], file.len() as u64)
    }

    #[test]
    fn every_layout_gives_the_plain_tensor() {
        let complex = [rulite::Complex32::new(1.0, -2.0)];
        for (why, read, expected) in [
            ("a scalar", saved("'<i2'", "False", "()", &[1, 1]), Tensor::from_slice([], &[257i16])),
            ("no elements", saved("'<f4'", "True", "(0, 3)", &[]), Tensor::from_slice::<f32>([0, 3], &[])),
            ("big-endian", saved("'>u2'", "False", "(2,)", &[0, 1, 1, 0]), Tensor::from_slice([2], &[1u16, 256])),
            (
                "complex parts swap apart",
                saved("'>c8'", "False", "(1,)", &[63, 128, 0, 0, 192, 0, 0, 0]),
                Tensor::from_slice([1], &complex),
            ),
            (
                "Fortran order",
                saved("'|u1'", "True", "(2, 1, 3)", &[1, 4, 2, 5, 3, 6]),
                Tensor::from_slice([2, 1, 3], &[1u8, 2, 3, 4, 5, 6]),
            ),
            (
                "only trailing NULs pad",
                saved("'|S3'", "False", "(2,)", b"a\0b\0\0\0"),
                Tensor::from_strings([2], &["a\0b", ""]),
            ),
            (
                "text becomes UTF-8",
                saved("'<U2'", "False", "(1,)", b"\xe9\0\0\0\0\0\0\0"),
                Tensor::from_strings([1], &["é"]),
            ),
        ] {
            assert_eq!(read.unwrap(), expected.unwrap(), "{why}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        for (outcome, cause) in [
            (saved("'<f4'", "False", "(2,)", &[0; 7]), "cut short"),
            (saved("'<f4'", "False", "(1000000, 1000000)", &[]), "cut short"),
            (saved("'|S0'", "False", "(2000000000,)", &[]), "cut short"),
            (saved("'<f4'", "False", "(0, 9999999999, 9999999999)", &[]), "not an .npy"),
            (saved("'<f4'", "False", &"(".repeat(60), &[]), "not an .npy"),
            (read(&mut &b"\x93NUMPY\x02\x00\xff\xff\xff\xff"[..], 12), "not an .npy"),
            (saved("'|O'", "False", "(1,)", &[]), "pickled"),
            (saved("[('x', '<f4')]", "False", "(1,)", &[0; 4]), "records"),
            (saved("'<M8[s]'", "False", "(1,)", &[0; 8]), "astype"),
        ] {
            let message = format!("{:#}", outcome.unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn an_archive_reads_back_with_packed_types_widened() {
        let strings = Tensor::from_strings([2, 1], &["", "two"]).unwrap();
        let nibbles = Tensor::from_bytes(TensorInfo::new(DType::I4, [2]), &[0xf3]).unwrap();
        let mut file = Vec::new();
        write_archive(&mut file, &[("a/b:0".into(), strings.view()), ("c".into(), nibbles.view())]).unwrap();

        let expected = [("a/b:0".into(), strings), ("c".into(), Tensor::from_slice([2], &[3i8, -1]).unwrap())];
        assert_eq!(read_archive(io::Cursor::new(file)).unwrap(), expected);
    }
}
