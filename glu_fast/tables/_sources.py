"""Finding the files of a data set, from paths, globs, folders, archives and URIs."""

import glob
import logging
import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from glu_serving.errors import GluError, listing

from .._support.output import SearchedInput
from ._frames import is_paths, not_data, table_of
from .exports.hugging_face import saved_files
from .files import EXTENSIONS, File, extension_of, format_of, natural_order
from .options import ReadOptions

_HIDDEN = re.compile(r"(^|/)([._]|~\$)")
_TRAINING_PART = re.compile(r"(?<![a-z])train(ing)?(?![a-z])", re.IGNORECASE)
_HELD_OUT_PART = re.compile(r"(?<![a-z])(test(ing)?|val(id(ation)?)?|dev)(?![a-z])", re.IGNORECASE)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Found(NamedTuple):
    files: list[File]
    searched: list[SearchedInput]  # the folders and globs that they were found by


def find_files(source: Any, options: ReadOptions) -> Found:
    """Each file once. Data that is in memory counts as one file, and files that were found before stay as they are."""
    if isinstance(source, Found):
        return source
    if hasattr(type(source), "get_fragments"):
        return Found(_of_arrow_dataset(source), [])
    if not is_paths(source):
        return Found([_in_memory(source)], [])
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not is_paths(paths):
        raise not_data(type(source).__name__)
    names = [os.path.expanduser(path) for path in paths]
    if not isinstance(source, str | os.PathLike) and any(map(_is_prose, names)):
        raise not_data("a list of strings that name no files")
    found = [file for name in names for file in _expand(name, options)]
    if not found:
        raise GluError("No data file was given.")
    files = {(file.path, file.member): file.stamped() for file in found}
    return Found(list(files.values()), [place for name in names for place in _searched(name, options)])


def _in_memory(data: Any) -> File:
    table = table_of(data)
    return File("the table", "", table.nbytes, table=table)


def _is_prose(name: str) -> bool:
    looks_like_path = ("\n" not in name and re.search(r"\.\w+$|[/\\*]\S*$", name)) or re.fullmatch(r"[!-~]+", name)
    return not looks_like_path and not os.path.exists(name)


def _expand(path: str, options: ReadOptions) -> list[File]:
    if "://" in path:
        return _of_uri(path, options)
    if os.path.isfile(path):
        return _unzipped(File(path, os.path.realpath(path)), options)
    if os.path.isdir(path):
        inside = [entry.relative_to(path).as_posix() for entry in Path(path).rglob("*") if entry.is_file()]
        return _of_folder(path, inside, options, lambda name: File(name, os.path.realpath(name)))
    if os.path.exists(path):
        raise GluError(f"{path} is a pipe or a device, and data is read more than once. Save it to a file.")
    matches = sorted(filter(os.path.exists, glob.glob(path, recursive=True)), key=natural_order)
    if not matches:
        raise GluError(f"No file matches {path}." if glob.has_magic(path) else f"{path} does not exist.")
    return [file for match in matches for file in _expand(match, options)]


def _of_uri(uri: str, options: ReadOptions) -> list[File]:
    from pyarrow import fs

    try:
        filesystem, path = fs.FileSystem.from_uri(uri)
    except pa.ArrowException as error:
        raise GluError(f"{uri} cannot be opened: {error}") from None
    if isinstance(filesystem, fs.LocalFileSystem):
        return _expand(path, options)
    kind = filesystem.get_file_info(path).type
    if kind == fs.FileType.NotFound:
        raise GluError(f"{uri} does not exist.")
    if kind == fs.FileType.File:
        return _unzipped(File(path, path, filesystem=filesystem), options)
    entries = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
    inside = [str(PurePosixPath(entry.path).relative_to(path)) for entry in entries if entry.is_file]
    return _of_folder(path, inside, options, lambda name: File(name, name, filesystem=filesystem))


def _unzipped(file: File, options: ReadOptions) -> list[File]:
    """A zip archive is read as the folder that it would unpack to."""
    if not file.name.lower().endswith(".zip"):
        return [file]
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            entries = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
    except zipfile.BadZipFile, OSError, ValueError:
        raise GluError(f"{file.name} is damaged, or is not a zip archive.") from None
    if any(entry.flag_bits & 1 for entry in entries.values()):
        raise GluError(f"{file.name} has a password. Unpack it first.")

    def member(name: str) -> File:
        entry = entries[name.removeprefix(f"{file.name}/")]
        return replace(file, name=name, member=entry.filename, member_size=entry.file_size)

    return _of_folder(file.name, [name for name in entries if not name.lower().endswith(".zip")], options, member)


def _of_folder(folder: str, inside: list[str], options: ReadOptions, make: Callable[[str], File]) -> list[File]:
    def file_of(name: str) -> File:
        pairs = re.findall(r"([^/=]+)=([^/]*)/", name)
        partitions = tuple((key, None if value == _NULL_PARTITION else unquote(value)) for key, value in pairs)
        return replace(make(f"{folder.rstrip('/')}/{name}"), partitions=partitions)

    tables = saved_files(folder, inside, lambda name: file_of(name).head(ReadOptions(), 16 << 20))
    tables = tables or _tables_among(folder, inside, options)
    held_out = _held_out_parts(tables)
    return [file for name in tables for file in _unzipped(replace(file_of(name), held_out=name in held_out), options)]


def _held_out_parts(names: list[str]) -> set[str]:
    """Names such as test.csv, where they stand beside one such as train.csv."""
    training = {name for name in names if _TRAINING_PART.search(name)}
    return {name for name in names if _HELD_OUT_PART.search(name)} - training if training else set()


def _tables_among(folder: str, inside: list[str], options: ReadOptions) -> list[str]:
    """Hidden files are passed over. So are archives, and .txt and .json files, beside other tables: those are notes."""
    visible = sorted((name for name in inside if not _HIDDEN.search(name)), key=natural_order)
    names_file = os.path.realpath(options.names_file or "")
    visible = [name for name in visible if os.path.realpath(os.path.join(folder, name)) != names_file]
    tables = [name for name in visible if format_of(name)]
    tables = [name for name in tables if format_of(name) not in ("txt", "json")] or tables
    tables = tables or [name for name in visible if options.format or name.lower().endswith(".zip")]
    if not tables:
        raise GluError(f"{folder} holds no file that ends in {', '.join(EXTENSIONS)}.")
    if others := sorted(set(visible) - set(tables)):
        logging.getLogger(__name__).info("Not read from %s: %s.", folder, listing(others))
    return tables


def _of_arrow_dataset(dataset: Any) -> list[File]:
    from pyarrow import dataset as ds
    from pyarrow import fs

    if isinstance(dataset, ds.InMemoryDataset):
        return [_in_memory(dataset.to_table())]
    try:
        fragments, filesystem = list(dataset.get_fragments()), dataset.filesystem
    except ValueError, AttributeError:
        raise GluError("A filtered or joined Arrow dataset cannot be streamed. Pass its .to_table().") from None
    if not fragments:
        raise GluError("The Arrow dataset has no files.")
    local = isinstance(filesystem, fs.LocalFileSystem)
    files = []
    for fragment in fragments:
        keys = ds.get_partition_keys(fragment.partition_expression)
        path = os.path.realpath(fragment.path) if local else fragment.path
        partitions = tuple((key, None if value is None else str(value)) for key, value in keys.items())
        files.append(File(fragment.path, path, filesystem=None if local else filesystem, partitions=partitions))
    return [file.stamped() for file in files]


def _searched(name: str, options: ReadOptions) -> list[SearchedInput]:
    name = name.removeprefix("file://")
    if os.path.isdir(name):
        pattern = Path(glob.escape(os.path.realpath(name)))
    elif glob.has_magic(name) and not os.path.exists(name) and "://" not in name:
        pieces = Path(name).parts
        fixed = next(at for at, piece in enumerate(pieces) if glob.has_magic(piece))
        pattern = Path(glob.escape(os.path.realpath(Path(*pieces[:fixed]))), *pieces[fixed:])
    else:
        return []
    return [SearchedInput(name, partial(_finds, pattern.parts, options.format is not None))]


def _finds(pattern: tuple[str, ...], reads_any_name: bool, output: Path) -> bool:
    """Whether an output, or a table in an output folder, would be among the files that a folder or glob gives."""
    if output.suffix.lower() in (".html", ".htm") and not reads_any_name and not fnmatch(output.name, pattern[-1]):
        return False
    if _matches(pattern, output.parts):
        return True
    return not extension_of(output) and _matches(pattern, (*output.parts, pattern[-1].replace("*", "part")))


def _matches(pattern: tuple[str, ...], path: tuple[str, ...]) -> bool:
    """Whether a glob matches a path, or a folder whose reading would include the path."""
    if not pattern:
        return not _HIDDEN.search("/".join(path))
    if not path or (path[0].startswith(".") and not pattern[0].startswith((".", "**"))):
        return False
    if pattern[0] == "**":
        return _matches(pattern[1:], path) or (not path[0].startswith(".") and _matches(pattern, path[1:]))
    return fnmatch(path[0], pattern[0]) and _matches(pattern[1:], path[1:])
