//! The columns of a Parquet file that nobody vouches for.
//!
//! The library allocates whatever a page's header claims, so pages are unpacked and checked here first.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::SerializedPageReader;

/// Gives so many bytes of a file from an offset on.
pub type Source = dyn Fn(u64, usize) -> Result<Bytes>;

/// The memory that reading may still take. A few bytes of Parquet can stand for millions of rows, or repeat one long text.
pub struct Room(pub usize);

impl Room {
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| fault("it unpacks to more than the limit"))?;
        Ok(())
    }
}

pub fn fault(reason: &str) -> ParquetError {
    ParquetError::General(reason.into())
}

/// Some of a table's rows, for which room has been made.
pub struct Group<'a> {
    pub source: &'a Source,
    pub metadata: &'a RowGroupMetaData,
    pub room: &'a mut Room,
}

impl Group<'_> {
    pub fn take<T: DataType>(&mut self, column: usize) -> Result<Vec<T::T>> {
        let (chunk, rows) = (self.metadata.column(column), self.metadata.num_rows() as usize);
        let pages = self.packed_pages(chunk)?.map(|page| self.unpack(page?, chunk));
        let pages = Unpacked(pages.collect::<Result<Vec<_>>>()?.into_iter());
        let mut values = Vec::with_capacity(rows);
        let mut reader = ColumnReaderImpl::<T>::new(chunk.column_descr_ptr(), Box::new(pages));
        reader.read_records(rows, None, None, &mut values)?;
        if values.len() == rows { Ok(values) } else { Err(fault("a column is shorter than its table")) }
    }

    fn packed_pages(&mut self, chunk: &ColumnChunkMetaData) -> Result<SerializedPageReader<Bytes>> {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let length = usize::try_from(chunk.compressed_size())?;
        self.room.spend(length)?;
        let bytes = (self.source)(start.try_into()?, length)?;
        let as_stored = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
            .set_total_compressed_size(chunk.compressed_size())
            .build()?;
        SerializedPageReader::new(Arc::new(bytes), &as_stored, self.metadata.num_rows() as usize, None)
    }

    fn unpack(&mut self, mut page: Page, chunk: &ColumnChunkMetaData) -> Result<Page> {
        let is_plain = page.encoding() == Encoding::PLAIN;
        let is_indexed = page.encoding() == Encoding::RLE_DICTIONARY && page.is_data_page();
        let is_usual = (is_plain || is_indexed) && chunk.compression() == Compression::SNAPPY;
        let (buf, values) = match &mut page {
            Page::DataPage { buf, num_values, .. } | Page::DictionaryPage { buf, num_values, .. }
                if is_usual =>
            {
                (buf, *num_values)
            }
            _ => return Err(fault("a page is not encoded as a profile's are")),
        };
        if i64::from(values) > self.metadata.num_rows() {
            return Err(fault("a page is longer than its table"));
        }
        let broken = |error: snap::Error| fault(&error.to_string());
        self.room.spend(snap::raw::decompress_len(buf).map_err(broken)?.saturating_add(size_of::<Page>()))?;
        *buf = snap::raw::Decoder::new().decompress_vec(buf).map_err(broken)?.into();
        if is_plain && chunk.column_type() == Type::BYTE_ARRAY && !has_texts(buf, values) {
            return Err(fault("a page is shorter than its texts"));
        }
        Ok(page)
    }
}

/// Each text follows its length. The library panics where that is missing.
fn has_texts(page: &[u8], count: u32) -> bool {
    let rest = (0..count).try_fold(page, |rest, _| {
        let (length, rest) = rest.split_first_chunk()?;
        rest.get(u32::from_le_bytes(*length) as usize..)
    });
    rest.is_some()
}

struct Unpacked(std::vec::IntoIter<Page>);

impl Iterator for Unpacked {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Ok)
    }
}

impl PageReader for Unpacked {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.next())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        let describe = |page: &Page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        };
        Ok(self.0.as_slice().first().map(describe))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}
