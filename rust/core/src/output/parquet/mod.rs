//! A Parquet writer for flat tables.
//!
//! The `parquet` crate writes the page headers and the footer. Values are encoded here, since its
//! column writer would hash every row's string although the rows are already dictionary-encoded.

mod encodings;
mod pages;

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use self::pages::{PageContent, Pages};
use super::rows::Rows;
use super::table::{Field, Kind};
use crate::error::{Error, Result};

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::Input(format!("this table cannot be written as Parquet ({error})"))
    }
}

type ParquetResult<T> = std::result::Result<T, ParquetError>;

/// The columns of a file.
pub struct Schema {
    columns: SchemaDescriptor,
    kinds: Vec<Kind>,
}

/// The bytes and footer metadata of each column.
pub struct RowGroup(Vec<(Bytes, ColumnCloseResult)>);

impl Schema {
    pub fn new(fields: &[Field]) -> Result<Self> {
        let columns = fields.iter().map(|field| build_column_type(field).map(Arc::new));
        let root =
            Type::group_type_builder("root").with_fields(columns.collect::<ParquetResult<_>>()?);
        let kinds = fields.iter().map(|field| field.kind).collect();
        Ok(Self { columns: SchemaDescriptor::new(Arc::new(root.build()?)), kinds })
    }

    /// Starts a file with `metadata` in its footer.
    pub fn start_file(&self, metadata: Vec<(String, String)>) -> Result<File> {
        let pairs = metadata.into_iter().map(|(key, value)| KeyValue::new(key, value));
        let properties = WriterProperties::builder()
            .set_created_by(format!("motifscan version {}", env!("CARGO_PKG_VERSION")))
            .set_key_value_metadata(Some(pairs.collect()));
        let root = self.columns.root_schema_ptr();
        Ok(File(SerializedFileWriter::new(Vec::new(), root, Arc::new(properties.build()))?))
    }

    pub fn encode(&self, rows: &Rows) -> Result<RowGroup> {
        let mut compressor = Compressor::new(1).map_err(ParquetError::from)?;
        // Shorter matches and a larger hash table than level 1's find more repeated floats.
        for parameter in [CParameter::MinMatch(6), CParameter::HashLog(16)] {
            compressor.set_parameter(parameter).map_err(ParquetError::from)?;
        }
        let columns = self.kinds.iter().enumerate().map(|(index, &kind)| {
            let pages = pages::encode_column(rows, index, kind);
            write_column_chunk(self.columns.column(index), pages, &mut compressor)
        });
        Ok(RowGroup(columns.collect::<ParquetResult<_>>()?))
    }
}

fn build_column_type(field: &Field) -> ParquetResult<Type> {
    let integer = |bits: u8, signed: bool| {
        let physical = if bits == 64 { Physical::INT64 } else { Physical::INT32 };
        (physical, (bits < 32 || !signed).then(|| LogicalType::integer(bits as i8, signed)))
    };
    let (physical, logical) = match field.kind {
        Kind::Signed(bits) => integer(bits, true),
        Kind::Unsigned(bits) => integer(bits, false),
        Kind::Boolean => (Physical::BOOLEAN, None),
        Kind::Single => (Physical::FLOAT, None),
        Kind::Double => (Physical::DOUBLE, None),
        Kind::Text | Kind::Formatted => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let column = Type::primitive_type_builder(&field.name, physical);
    column.with_repetition(Repetition::OPTIONAL).with_logical_type(logical).build()
}

/// Compresses and concatenates the pages of a column.
fn write_column_chunk(
    column: ColumnDescPtr,
    pages: Pages,
    compressor: &mut Compressor,
) -> ParquetResult<(Bytes, ColumnCloseResult)> {
    let row_count: usize = pages.data.iter().map(|page| page.count).sum();
    let mut encodings = vec![Encoding::RLE];
    let mut sink = TrackedWrite::new(Vec::new());
    let mut writer = SerializedPageWriter::new(&mut sink);
    let mut uncompressed_size = 0;
    let mut write = |content: &PageContent, is_dictionary: bool| -> ParquetResult<i64> {
        let written = writer.write_page(compress_page(content, is_dictionary, compressor)?)?;
        encodings.push(content.encoding);
        uncompressed_size += written.uncompressed_size as i64;
        Ok(written.offset as i64)
    };
    let dictionary_offset = pages.dictionary.map(|content| write(&content, true)).transpose()?;
    let offsets = pages.data.iter().map(|content| write(content, false));
    let data_offset = offsets.collect::<ParquetResult<Vec<_>>>()?[0];
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(Compression::ZSTD(Default::default()))
        .set_encodings(encodings)
        .set_num_values(row_count as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(uncompressed_size)
        .set_dictionary_page_offset(dictionary_offset)
        .set_data_page_offset(data_offset)
        .set_statistics(pages.statistics);
    let close_result = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: row_count as u64,
        metadata: metadata.build()?,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, close_result))
}

fn compress_page(
    content: &PageContent,
    is_dictionary: bool,
    compressor: &mut Compressor,
) -> ParquetResult<CompressedPage> {
    let PageContent { count, encoding, ref bytes } = *content;
    if i32::try_from(bytes.len()).is_err() {
        let message = format!("a page of {} bytes exceeds the limit of 2 GB", bytes.len());
        return Err(ParquetError::General(message));
    }
    let (buf, num_values) = (compressor.compress(bytes)?.into(), count as u32);
    let page = if is_dictionary {
        Page::DictionaryPage { buf, num_values, encoding, is_sorted: false }
    } else {
        let (def_level_encoding, rep_level_encoding) = (Encoding::RLE, Encoding::RLE);
        let statistics = None;
        Page::DataPage {
            buf,
            num_values,
            encoding,
            def_level_encoding,
            rep_level_encoding,
            statistics,
        }
    };
    Ok(CompressedPage::new(page, bytes.len()))
}

/// A file being written. Its methods return the next bytes of output.
pub struct File(SerializedFileWriter<Vec<u8>>);

impl File {
    pub fn write_row_group(&mut self, group: RowGroup) -> Result<Vec<u8>> {
        let mut writer = self.0.next_row_group()?;
        for (bytes, close_result) in group.0 {
            writer.append_column(&bytes, close_result)?;
        }
        writer.close()?;
        self.0.flush().map_err(ParquetError::from)?;
        Ok(std::mem::take(self.0.inner_mut()))
    }

    pub fn add_metadata(&mut self, key: String, value: String) {
        self.0.append_key_value_metadata(KeyValue::new(key, value));
    }

    pub fn finish(&mut self) -> Result<Vec<u8>> {
        self.0.finish()?;
        Ok(std::mem::take(self.0.inner_mut()))
    }
}
