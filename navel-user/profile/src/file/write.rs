//! Writing a profile's file.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};

use super::{Error, FORMAT_VERSION, FUNCTION_KIND, HEADER_KEY, SCHEMA, VERSION_KEY};
use crate::{Profile, write_atomically};

/// Rows are converted a group at a time, which bounds the memory that it takes.
const GROUP_ROWS: usize = 1 << 15;

/// One row of the table. -1 stands for "none" in `segment`, `object` and `function`.
#[derive(Default)]
struct Row<'a> {
    segment: i32,
    kind: &'a str,
    object: i32,
    id: u64,
    function: i32,
    name: &'a str,
    depth: u8,
    count: u64,
    exact: bool,
    nanos: u64,
    detail: &'a str,
    address: u64,
    shape: u64,
}

impl Profile {
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        write_atomically(path, |out| self.encode(out).map_err(io::Error::other))
            .map_err(|error| Error::Write { path: path.into(), error })
    }

    /// What [`Profile::write`] puts in a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes).expect("writing to memory does not fail");
        bytes
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let functions = self.functions.iter().zip(0..).map(|(function, index)| Row {
            segment: -1,
            kind: FUNCTION_KIND,
            object: function.object as i32,
            id: function.fingerprint,
            function: index,
            name: &function.name,
            address: function.address,
            shape: function.shape,
            ..Row::default()
        });
        functions.chain(self.features.iter().map(|feature| Row {
            segment: feature.segment as i32,
            kind: feature.kind.into(),
            object: feature.function.map_or(-1, |index| self.functions[index as usize].object as i32),
            id: feature.id,
            function: feature.function.map_or(-1, |index| index as i32),
            name: &feature.template,
            depth: feature.depth,
            count: feature.count,
            exact: feature.exact,
            nanos: feature.nanos,
            detail: &feature.detail,
            ..Row::default()
        }))
    }

    fn encode(&self, out: impl Write + Send) -> Result<(), ParquetError> {
        let header = serde_json::to_string(&self.header).map_err(io::Error::from)?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_column_dictionary_enabled("id".into(), false)
            .set_column_dictionary_enabled("name".into(), false)
            .set_key_value_metadata(Some(vec![
                KeyValue::new(VERSION_KEY.into(), FORMAT_VERSION.to_string()),
                KeyValue::new(HEADER_KEY.into(), header),
            ]));
        let mut writer = SerializedFileWriter::new(out, SCHEMA.clone(), Arc::new(properties.build()))?;
        let mut all = self.rows().peekable();
        while all.peek().is_some() {
            let rows: Vec<Row> = all.by_ref().take(GROUP_ROWS).collect();
            let mut group = writer.next_row_group()?;
            put::<Int32Type>(&mut group, rows.iter().map(|row| row.segment))?;
            put_text(&mut group, rows.iter().map(|row| row.kind))?;
            put::<Int32Type>(&mut group, rows.iter().map(|row| row.object))?;
            put::<Int64Type>(&mut group, rows.iter().map(|row| row.id as i64))?;
            put::<Int32Type>(&mut group, rows.iter().map(|row| row.function))?;
            put_text(&mut group, rows.iter().map(|row| row.name))?;
            put::<Int32Type>(&mut group, rows.iter().map(|row| row.depth.into()))?;
            put::<Int64Type>(&mut group, rows.iter().map(|row| row.count as i64))?;
            put::<BoolType>(&mut group, rows.iter().map(|row| row.exact))?;
            put::<Int64Type>(&mut group, rows.iter().map(|row| row.nanos as i64))?;
            put_text(&mut group, rows.iter().map(|row| row.detail))?;
            put::<Int64Type>(&mut group, rows.iter().map(|row| row.address as i64))?;
            put::<Int64Type>(&mut group, rows.iter().map(|row| row.shape as i64))?;
            group.close()?;
        }
        writer.close().map(drop)
    }
}

fn put<T: DataType>(
    group: &mut SerializedRowGroupWriter<impl Write + Send>,
    values: impl Iterator<Item = T::T>,
) -> Result<(), ParquetError> {
    let mut column = group.next_column()?.expect("the schema has this column");
    column.typed::<T>().write_batch(&values.collect::<Vec<_>>(), None, None)?;
    column.close()
}

fn put_text<'a>(
    group: &mut SerializedRowGroupWriter<impl Write + Send>,
    texts: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), ParquetError> {
    // Slices of one buffer, to spare an allocation for each row.
    let mut joined = Bytes::from(texts.clone().collect::<String>());
    put::<ByteArrayType>(group, texts.map(|text| ByteArray::from(joined.split_to(text.len()))))
}
