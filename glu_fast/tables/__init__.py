"""The one reader and writer of tables: every format and label layout, whole or as a stream."""

from glu_serving.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".options": ["FileLayout", "ReadOptions"],
        "._dataset": ["Dataset", "Table"],
        "._frames": ["is_paths", "rereadable"],
        "._label_detection": ["NoLabelsError"],
        "._label_names": ["with_names_inside"],
        "._loading": ["gather_labels", "read_dataset", "read_scan", "read_table"],
        "._part": ["Batch", "FilePart"],
        "._passes": ["Survey", "read_rows", "scan_datasets", "survey"],
        "._reading": ["scan_dataset"],
        "._scan": ["Scan"],
        "._sources": ["find_files"],
        "._text_lines": ["text_lines"],
        ".columns": ["find_column"],
        "._writer": ["TableWriter", "check_table_output", "write_table"],
    },
)
