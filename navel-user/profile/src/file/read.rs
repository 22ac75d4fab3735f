//! Reading a profile's file: all of it, its header, or its counts.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::SchemaDescriptor;

use super::pages::{Group, Room, Source, fault};
use super::{Error, FORMAT_VERSION, FUNCTION_KIND, HEADER_KEY, SCHEMA, VERSION_KEY};
use crate::{Feature, Function, Header, Kind, Profile};

const MAGIC: &[u8] = b"PAR1";
/// The memory that a row takes while it is read, apart from its texts.
const ROW_BYTES: usize = 256;
/// A file may unpack to this much, and to [`MOST_GROWTH`] times its size on top. Real ones grow under 50 times.
const LEAST_ROOM: usize = 256 << 20;
const MOST_GROWTH: usize = 500;
/// A file up to this size is read at once, which saves four system calls for each column.
const SMALL_FILE: u64 = 1 << 20;
/// The same where only the header is wanted.
const TINY_FILE: u64 = 32 << 10;
/// The memory that a byte of the footer can take once it is decoded.
const FOOTER_GROWTH: usize = 100;

/// The file's own schema is skipped, since the library follows one to any depth.
static OPTIONS: LazyLock<ParquetMetaDataOptions> = LazyLock::new(|| {
    ParquetMetaDataOptions::new()
        .with_schema(Arc::new(SchemaDescriptor::new(SCHEMA.clone())))
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
});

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
        Table::parse(name, bytes, Room(room))?.into_profile()
    }

    fn decode(&mut self, group: &mut Group) -> Result<(), ParquetError> {
        let segment = group.take::<Int32Type>(0)?;
        let kind = take_kinds(group)?;
        let object = group.take::<Int32Type>(2)?;
        let id = group.take::<Int64Type>(3)?;
        let function = group.take::<Int32Type>(4)?;
        let name = group.take::<ByteArrayType>(5)?;
        let depth = group.take::<Int32Type>(6)?;
        let count = group.take::<Int64Type>(7)?;
        let exact = group.take::<BoolType>(8)?;
        let nanos = group.take::<Int64Type>(9)?;
        let detail = group.take::<ByteArrayType>(10)?;
        let address = group.take::<Int64Type>(11)?;
        let shape = group.take::<Int64Type>(12)?;
        group.room.spend(name.iter().chain(&detail).map(ByteArray::len).sum())?;
        let index = |value: i32, limit: usize| {
            u32::try_from(value)
                .ok()
                .filter(|value| (*value as usize) < limit)
                .ok_or_else(|| fault("a row refers to something that is not there"))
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
        table.each_group(|group| {
            let segment = group.take::<Int32Type>(0)?;
            let kind = take_kinds(group)?;
            let id = group.take::<Int64Type>(3)?;
            let depth = group.take::<Int32Type>(6)?;
            let count = group.take::<Int64Type>(7)?;
            let exact = group.take::<BoolType>(8)?;
            counts.extend((0..segment.len()).filter(|&row| segment[row] == subject).filter_map(|row| {
                let (id, count, depth) = (id[row] as u64, count[row] as u64, depth[row] as u8);
                Some(Self { id, count, kind: kind[row]?, depth, exact: exact[row] })
            }));
            Ok(())
        })?;
        Ok(counts)
    }
}

/// A file whose header and columns are a profile's.
struct Table<'a> {
    path: &'a Path,
    source: Box<Source>,
    metadata: ParquetMetaData,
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
        let room = |size: usize| Room(size.saturating_mul(MOST_GROWTH).saturating_add(LEAST_ROOM));
        if size > small {
            return Self::parse(path, file, room(size as usize));
        }
        file.take(LEAST_ROOM as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        let room = room(bytes.len());
        Self::parse(path, Bytes::from(bytes), room)
    }

    fn parse(path: &'a Path, file: impl ChunkReader + 'static, mut room: Room) -> Result<Self, Error> {
        let footer = footer(&file, &mut room).map_err(|error| damaged(path, error))?;
        let version = version(&footer).ok_or_else(|| Error::Foreign(path.into()))?;
        if version > FORMAT_VERSION {
            return Err(Error::TooNew { path: path.into(), version });
        }
        let metadata = ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&OPTIONS));
        let metadata = metadata.map_err(|error| damaged(path, error))?;
        let mut entries = metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let header = entries.find(|entry| entry.key == HEADER_KEY).and_then(|entry| entry.value.as_deref());
        let header =
            serde_json::from_str(header.unwrap_or_default()).map_err(|error| damaged(path, error))?;
        let source = Box::new(move |start, length| file.get_bytes(start, length));
        Ok(Self { path, source, metadata, header, room })
    }

    fn into_profile(mut self) -> Result<Profile, Error> {
        let mut profile = Profile { header: std::mem::take(&mut self.header), ..Profile::default() };
        self.each_group(|group| profile.decode(group))?;
        Ok(profile)
    }

    fn each_group(
        &mut self,
        mut decode: impl FnMut(&mut Group) -> Result<(), ParquetError>,
    ) -> Result<(), Error> {
        let groups = self.metadata.row_groups();
        let mut sizes = groups.iter().map(|group| (group.num_rows() as usize).saturating_mul(ROW_BYTES));
        let fits = sizes.try_for_each(|size| self.room.spend(size));
        let read = |metadata| decode(&mut Group { source: &*self.source, metadata, room: &mut self.room });
        fits.and_then(|()| groups.iter().try_for_each(read)).map_err(|error| damaged(self.path, error))
    }
}

fn footer(file: &impl ChunkReader, room: &mut Room) -> Result<Bytes, ParquetError> {
    let before = |end: u64, length: usize| {
        file.get_bytes(end.checked_sub(length as u64).ok_or_else(|| fault("it is too short"))?, length)
    };
    let length = FooterTail::try_from(&*before(file.len(), FOOTER_SIZE)?)?.metadata_length();
    room.spend(length * FOOTER_GROWTH)?;
    before(file.len() - FOOTER_SIZE as u64, length)
}

/// The format's version, which must be known before the footer can be decoded.
fn version(footer: &[u8]) -> Option<u32> {
    // In Thrift's encoding the key is followed by the mark of the next field, and that by its length.
    let key = [VERSION_KEY.as_bytes(), &[0x18]].concat();
    let at = footer.windows(key.len()).position(|window| window == key)?;
    let (length, rest) = footer[at + key.len()..].split_first()?;
    str::from_utf8(rest.get(..usize::from(*length))?).ok()?.parse().ok()
}

fn damaged(path: &Path, reason: impl ToString) -> Error {
    Error::Damaged { path: path.into(), reason: reason.to_string() }
}

/// Each row's kind, or none for a function's row.
fn take_kinds(group: &mut Group) -> Result<Vec<Option<Kind>>, ParquetError> {
    let names = group.take::<ByteArrayType>(1)?;
    let mut kinds = Vec::with_capacity(names.len());
    // Rows from one entry of the dictionary share their bytes.
    for alike in names.chunk_by(|a, b| std::ptr::eq(a.data(), b.data())) {
        let name = alike[0].as_utf8()?;
        let parse = || name.parse().map_err(|_| fault(&format!("unknown kind {name:?}")));
        let kind = (name != FUNCTION_KIND).then(parse).transpose()?;
        kinds.resize(kinds.len() + alike.len(), kind);
    }
    Ok(kinds)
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
                exact: !n.is_multiple_of(5),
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

    /// A real file's bytes, with the first `old` replaced.
    fn edited(old: &[u8], new: &[u8]) -> Bytes {
        let mut bytes = written(std::iter::repeat_n(Feature::new(Kind::Fc, "f", 1), 2)).0.to_bytes();
        let tail = bytes.split_off(bytes.len() - FOOTER_SIZE);
        let footer = bytes.len() - FooterTail::try_from(&*tail).unwrap().metadata_length();
        let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
        bytes.splice(at..at + old.len(), new.iter().copied());
        let length = if at < footer {
            tail[..4].into()
        } else {
            ((bytes.len() - footer) as u32).to_le_bytes().to_vec()
        };
        [&bytes, &length, MAGIC].concat().into()
    }

    fn complaint(bytes: Bytes) -> String {
        Profile::from_bytes(bytes, 64 << 20).unwrap_err().to_string()
    }

    #[test]
    fn a_page_that_claims_too_much_is_refused() {
        // The first dictionary: one value in the plain encoding, and then its four bytes under Snappy.
        let page = b"\x15\x02\x15\x00\x12\x00\x00\x04\x0c\0\0\0\0";
        let many_values = b"\x15\xfe\xff\xff\xff\x0f\x15\x00\x12\x00\x00\x04\x0c\0\0\0\0";
        let many_bytes = b"\x15\x02\x15\x00\x12\x00\x00\xff\xff\xff\xff\x07\0";
        assert!(complaint(edited(page, many_values)).contains("longer than its table"));
        assert!(complaint(edited(page, many_bytes)).contains("more than the limit"));
    }

    #[test]
    fn a_dictionary_that_lacks_a_text_is_refused() {
        let kinds =
            |count: u8| [b"\x15", &[2 * count][..], b"\x15\x00\x12\x00\x00\x06\x14\x02\0\0\0fc"].concat();
        assert!(complaint(edited(&kinds(1), &kinds(2))).contains("shorter than its texts"));
    }

    #[test]
    fn a_schema_of_any_depth_is_harmless() {
        // The list of the 13 columns and their root gets 50,000 more entries, each a required group of one child.
        let nested = b"\x35\x00\x18\x01g\x15\x02\x00".repeat(50_000);
        let bytes = edited(b"\x19\xec", &[b"\x19\xfc\xde\x86\x03", &*nested].concat());
        assert_eq!(Profile::from_bytes(bytes, 64 << 20).unwrap().features.len(), 2);
    }

    #[test]
    fn a_later_format_is_told_from_another_table() {
        assert!(complaint(edited(b"version\x18\x011", b"version\x18\x0212")).contains("of format 12"));
        assert!(complaint(edited(b"navel.version", b"other.version")).contains("not a Navel profile"));
    }
}
