//! Reading a profile's file: all of it, its header, or its counts.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, RowGroupReader, SerializedFileReader};

use super::{Error, FORMAT_VERSION, FUNCTION_KIND, HEADER_KEY, SCHEMA, VERSION_KEY};
use crate::{Feature, Function, Header, Kind, Profile};

const MAGIC: &[u8] = b"PAR1";
/// The memory that a row takes while it is read, apart from its texts.
const ROW_BYTES: usize = 256;
/// A file may unpack to this much, and to [`MOST_GROWTH`] times its size on top. Real ones grow under 50 times.
const LEAST_ROOM: usize = 256 << 20;
const MOST_GROWTH: usize = 500;
/// A file up to this size is read at once, since the library makes eight system calls for each page.
const SMALL_FILE: u64 = 1 << 20;
/// The same where only the header is wanted.
const TINY_FILE: u64 = 32 << 10;

/// A feature without its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counted {
    pub id: u64,
    pub count: u64,
    pub kind: Kind,
    pub depth: u8,
    pub exact: bool,
}

impl From<&Feature> for Counted {
    fn from(&Feature { id, count, kind, depth, exact, .. }: &Feature) -> Self {
        Self { id, count, kind, depth, exact }
    }
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Table::open(path, SMALL_FILE)?.into_profile()
    }

    /// Reads a file's bytes, and refuses those that would take more than about `room` bytes of memory.
    pub fn from_bytes(bytes: Bytes, room: usize) -> Result<Self, Error> {
        let name = Path::new("the upload");
        if !bytes.starts_with(MAGIC) {
            return Err(Error::Foreign(name.into()));
        }
        Table { room: Room(room), ..Table::parse(name, bytes)? }.into_profile()
    }

    fn decode(&mut self, group: &dyn RowGroupReader, room: &mut Room) -> Result<(), ParquetError> {
        let segment = take::<Int32Type>(group, 0)?;
        let kind = take_kinds(group)?;
        let object = take::<Int32Type>(group, 2)?;
        let id = take::<Int64Type>(group, 3)?;
        let function = take::<Int32Type>(group, 4)?;
        let name = take::<ByteArrayType>(group, 5)?;
        let depth = take::<Int32Type>(group, 6)?;
        let count = take::<Int64Type>(group, 7)?;
        let exact = take::<BoolType>(group, 8)?;
        let nanos = take::<Int64Type>(group, 9)?;
        let detail = take::<ByteArrayType>(group, 10)?;
        let address = take::<Int64Type>(group, 11)?;
        let shape = take::<Int64Type>(group, 12)?;
        room.spend(name.iter().chain(&detail).map(ByteArray::len).sum())?;
        let index = |value: i32, limit: usize| {
            u32::try_from(value)
                .ok()
                .filter(|value| (*value as usize) < limit)
                .ok_or_else(|| ParquetError::General("a row refers to something that is not there".into()))
        };
        self.features.reserve(segment.len());
        for row in 0..segment.len() {
            let name = name[row].as_utf8()?;
            let Some(kind) = kind[row] else {
                self.functions.push(Function {
                    object: index(object[row], self.header.objects.len())?,
                    name: name.into(),
                    address: address[row] as u64,
                    fingerprint: id[row] as u64,
                    shape: shape[row] as u64,
                });
                continue;
            };
            self.features.push(Feature {
                segment: index(segment[row], self.header.segments.len())?,
                kind,
                depth: depth[row] as u8,
                id: id[row] as u64,
                function: (function[row] >= 0)
                    .then(|| index(function[row], self.functions.len()))
                    .transpose()?,
                template: name.into(),
                detail: detail[row].as_utf8()?.into(),
                count: count[row] as u64,
                exact: exact[row],
                nanos: nanos[row] as u64,
            });
        }
        Ok(())
    }
}

impl Header {
    /// Reads a profile's header and none of its features.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Ok(Table::open(path, TINY_FILE)?.header)
    }
}

impl Counted {
    /// Reads the features of a profile's subject. Their names are most of the file, and are skipped.
    pub fn read(path: &Path) -> Result<Vec<Self>, Error> {
        let mut table = Table::open(path, SMALL_FILE)?;
        let (subject, mut counts) = (table.header.subject as i32, Vec::new());
        table.each_group(|group, _| {
            let segment = take::<Int32Type>(group, 0)?;
            let kind = take_kinds(group)?;
            let id = take::<Int64Type>(group, 3)?;
            let depth = take::<Int32Type>(group, 6)?;
            let count = take::<Int64Type>(group, 7)?;
            let exact = take::<BoolType>(group, 8)?;
            counts.extend((0..segment.len()).filter(|&row| segment[row] == subject).filter_map(|row| {
                let (id, count, depth) = (id[row] as u64, count[row] as u64, depth[row] as u8);
                Some(Self { id, count, kind: kind[row]?, depth, exact: exact[row] })
            }));
            Ok(())
        })?;
        Ok(counts)
    }
}

/// The memory that reading may still take. A few bytes of Parquet can stand for millions of rows, or repeat one long text.
struct Room(usize);

impl Room {
    fn spend(&mut self, bytes: usize) -> Result<(), ParquetError> {
        let too_large = || ParquetError::General("it unpacks to more than the limit".into());
        self.0 = self.0.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

/// A file whose header and columns are a profile's.
struct Table<'a> {
    path: &'a Path,
    reader: Box<dyn FileReader>,
    header: Header,
    room: Room,
}

impl<'a> Table<'a> {
    /// A pipe has no size, and so is read at once like a file of up to `small` bytes.
    fn open(path: &'a Path, small: u64) -> Result<Self, Error> {
        let unreadable = |error| Error::Read { path: path.into(), error };
        let file = File::open(path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        let mut bytes = Vec::with_capacity(size.min(small) as usize + 1);
        (&file).take(MAGIC.len() as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes != MAGIC {
            return Err(Error::Foreign(path.into()));
        }
        if size > small {
            return Self::parse(path, file);
        }
        file.take(LEAST_ROOM as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        Self::parse(path, Bytes::from(bytes))
    }

    fn parse(path: &'a Path, file: impl ChunkReader + 'static) -> Result<Self, Error> {
        let room = Room((file.len() as usize).saturating_mul(MOST_GROWTH).saturating_add(LEAST_ROOM));
        let reader = SerializedFileReader::new(file).map_err(|error| damaged(path, error))?;
        let metadata = reader.metadata().file_metadata();
        let value = |key| {
            let entry =
                metadata.key_value_metadata().and_then(|all| all.iter().find(|entry| entry.key == key));
            entry.and_then(|entry| entry.value.as_deref()).ok_or_else(|| Error::Foreign(path.into()))
        };
        let version = value(VERSION_KEY)?.parse().map_err(|error| damaged(path, error))?;
        if version > FORMAT_VERSION {
            return Err(Error::TooNew { path: path.into(), version });
        }
        let header = serde_json::from_str(value(HEADER_KEY)?).map_err(|error| damaged(path, error))?;
        if metadata.schema() != &**SCHEMA {
            return Err(damaged(path, "its columns are not a profile's"));
        }
        Ok(Self { path, reader: Box::new(reader), header, room })
    }

    fn into_profile(mut self) -> Result<Profile, Error> {
        let mut profile = Profile { header: std::mem::take(&mut self.header), ..Profile::default() };
        self.each_group(|group, room| profile.decode(group, room))?;
        Ok(profile)
    }

    fn each_group(
        &mut self,
        mut decode: impl FnMut(&dyn RowGroupReader, &mut Room) -> Result<(), ParquetError>,
    ) -> Result<(), Error> {
        let groups = self.reader.metadata().row_groups();
        let mut sizes = groups.iter().map(|group| (group.num_rows() as usize).saturating_mul(ROW_BYTES));
        let fits = sizes.try_for_each(|size| self.room.spend(size));
        let read = |group| decode(&*self.reader.get_row_group(group)?, &mut self.room);
        fits.and_then(|()| (0..groups.len()).try_for_each(read)).map_err(|error| damaged(self.path, error))
    }
}

fn damaged(path: &Path, reason: impl ToString) -> Error {
    Error::Damaged { path: path.into(), reason: reason.to_string() }
}

/// Each row's kind, or none for a function's row.
fn take_kinds(group: &dyn RowGroupReader) -> Result<Vec<Option<Kind>>, ParquetError> {
    let names = take::<ByteArrayType>(group, 1)?;
    let mut kinds = Vec::with_capacity(names.len());
    // Rows from one entry of the dictionary share their bytes.
    for alike in names.chunk_by(|a, b| std::ptr::eq(a.data(), b.data())) {
        let name = alike[0].as_utf8()?;
        let parse = || name.parse().map_err(|_| ParquetError::General(format!("unknown kind {name:?}")));
        let kind = (name != FUNCTION_KIND).then(parse).transpose()?;
        kinds.resize(kinds.len() + alike.len(), kind);
    }
    Ok(kinds)
}

fn take<T: DataType>(group: &dyn RowGroupReader, column: usize) -> Result<Vec<T::T>, ParquetError> {
    let rows = group.metadata().num_rows() as usize;
    let mut values = Vec::with_capacity(rows);
    get_typed_column_reader::<T>(group.get_column_reader(column)?).read_records(
        rows,
        None,
        None,
        &mut values,
    )?;
    if values.len() != rows {
        return Err(ParquetError::EOF("a column is shorter than its table".into()));
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Segment;

    fn written(features: impl Iterator<Item = Feature>) -> (Profile, tempfile::NamedTempFile) {
        let header = Header { segments: vec![Segment::default(); 2], subject: 1, ..Header::default() };
        let profile = Profile { header, functions: Vec::new(), features: features.collect() };
        let file = tempfile::NamedTempFile::new().unwrap();
        profile.write(file.path()).unwrap();
        (profile, file)
    }

    #[test]
    fn counts_are_those_of_the_subject_in_a_file_of_any_size() {
        for rows in [0, 10, 100_000] {
            let feature = |n: u32| Feature {
                segment: n % 2,
                exact: n % 5 > 0,
                depth: n as u8,
                ..Feature::new([Kind::Fc, Kind::Ctp][n as usize / 7 % 2], &n.to_string(), n.into())
            };
            let (profile, file) = written((0..rows).map(feature));
            assert_eq!(Profile::read(file.path()).unwrap(), profile);
            let expected = Vec::from_iter(profile.subject_features().map(Counted::from));
            assert_eq!(Counted::read(file.path()).unwrap(), expected);
        }
    }

    #[test]
    fn a_small_file_that_unpacks_to_too_much_is_refused() {
        let feature = Feature { detail: "x".repeat(20_000).into(), ..Feature::new(Kind::Fc, "f", 1) };
        let (_, file) = written(std::iter::repeat_n(feature, 15_000));
        assert!(Profile::read(file.path()).unwrap_err().to_string().contains("more than the limit"));
    }
}
