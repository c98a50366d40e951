"""The load manifest: which partitions the raw store holds, and which file delivered each."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from tuyere_warehouse.ingestion.catalog import (
    CLOCK_TOLERANCE_MS,
    build_catalog,
    create_withdrawal_id,
    summarize_withdrawals,
)
from tuyere_warehouse.ingestion.saves import Save, merge_save
from tuyere_warehouse.ingestion.schema import (
    CATALOG_SCHEMA,
    FILE_COLUMN_ALIASES,
    FILE_SCHEMA,
    MANIFEST_SCHEMA,
    WITHDRAWAL_SCHEMA,
    FileEntry,
    Partition,
)
from tuyere_warehouse.ingestion.tables import (
    compute_fingerprint,
    get_backup_path,
    get_table_path,
    get_time_ms,
    write_table,
)
from tuyere_warehouse.ingestion.tasks import LoadResult
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.paths import PlantPaths

type FileKey = tuple[str, str]
"""A feed and a file name."""

PULL_FILE_NAME = "query"
TABLE_SCHEMAS = {
    "withdrawals": WITHDRAWAL_SCHEMA,
    "partitions": MANIFEST_SCHEMA,
    "files": FILE_SCHEMA,
}
"""In commit order. After a crash before `files`, a file is parsed again and found unchanged."""
_KEY_COLUMNS = ["feed", "file"]


def to_file_entries(rows: pl.DataFrame) -> dict[FileKey, FileEntry]:
    rows = rows.drop_nulls("feed").rename(FILE_COLUMN_ALIASES)[FileEntry._fields]
    return {(row[0], row[1]): FileEntry(*row) for row in rows.iter_rows()}


class LoadManifest:
    """The index tables of the raw store. Changes stay in memory until `commit`.

    `recovery.open_manifest` creates one. The caller holds the plant's lock.
    """

    def __init__(self, paths: PlantPaths, stored_tables: dict[str, pl.DataFrame]) -> None:
        self.paths = paths
        self._committed_tables = dict(stored_tables)
        withdrawals, self._partitions, files = (
            stored_tables.get(name, schema.to_frame()) for name, schema in TABLE_SCHEMAS.items()
        )
        self.files = to_file_entries(files)
        self.unmatched_files: dict[str, int] = dict(
            files.filter(status="unmatched").select("file", "modified_ms").iter_rows()
        )
        """The modification time of each inbox file that matches no feed."""
        self.manual_withdrawals = withdrawals.filter(reason="manual")
        self.warnings: list[str] = []
        self._reported_ids = set(withdrawals["id"])
        self.catalog = stored_tables.get("catalog", CATALOG_SCHEMA.to_frame())
        self._is_catalog_current = False
        self._committed_manual_withdrawals = self.manual_withdrawals
        self._committed_file_state = self.files.copy(), self.unmatched_files.copy()
        self._pending_partitions: dict[FileKey, list[Partition]] = {}
        self._stored_keys = set(self._partitions[_KEY_COLUMNS].unique().iter_rows())
        self._known_paths = {*self._partitions["path"], *self.catalog["path"]}
        self._last_load_id: int = self._partitions.select(pl.max("load_id")).item() or 0
        self.cutoff_ms = get_time_ms() + CLOCK_TOLERANCE_MS

    @property
    def partitions(self) -> pl.DataFrame:
        if pending := self._pending_partitions:
            keys = pl.DataFrame([*pending], dict.fromkeys(_KEY_COLUMNS, pl.String), orient="row")
            rows = [tuple(partition) for group in pending.values() for partition in group]
            others = self._partitions.join(keys, on=_KEY_COLUMNS, how="anti", maintain_order="left")
            self.partitions = pl.concat([others, pl.DataFrame(rows, MANIFEST_SCHEMA, orient="row")])
        return self._partitions

    @partitions.setter
    def partitions(self, rows: pl.DataFrame) -> None:
        self._partitions, self._pending_partitions = rows, {}
        self._stored_keys = set(rows[_KEY_COLUMNS].unique().iter_rows())

    def get_partitions(self, key: FileKey) -> list[Partition]:
        if key in self._pending_partitions or key not in self._stored_keys:
            return self._pending_partitions.get(key, [])
        return [Partition(*row) for row in self._partitions.filter(feed=key[0], file=key[1]).rows()]

    def set_partitions(self, key: FileKey, partitions: Iterable[Partition]) -> None:
        self._pending_partitions[key] = list(partitions)
        self._known_paths.update(partition.path for partition in self._pending_partitions[key])

    def update_file(self, key: FileKey, **fields: Any) -> None:
        self.files[key] = self.files[key]._replace(**fields)

    def exclude_file(self, key: FileKey) -> None:
        """Withdraw the file's partitions until it is loaded into this feed again."""
        now_ms = get_time_ms()
        self.set_partitions(key, (p._replace(excluded_ms=now_ms) for p in self.get_partitions(key)))

    def move_save(self, old_key: FileKey, new_key: FileKey, digest: str) -> None:
        """Follow a renamed file, so that its values keep their precedence and withdrawals."""
        moved, remaining = [], []
        for partition in self.get_partitions(old_key):
            if partition.state == "current" and partition.digest == digest:
                moved.append(partition._replace(file=new_key[1]))
            else:
                remaining.append(partition)
        self.set_partitions(old_key, remaining)
        self.set_partitions(new_key, moved)
        copies = self.manual_withdrawals.filter(feed=old_key[0], file=old_key[1]).with_columns(
            file=pl.lit(new_key[1]), value_count=pl.lit(0, pl.Int64)
        )
        self.manual_withdrawals = pl.concat([self.manual_withdrawals, copies])

    def record_save(self, key: FileKey, save: Save, modified_ms: int, **fields: Any) -> int:
        """Merge `save` into the file's partitions. Returns the number of newly retained values.

        `fields` are set on the save's partitions.
        """
        stored = self.get_partitions(key)
        if stored and not save.is_reparse:  # a later save wins even if its file's mtime is earlier
            modified_ms = max(modified_ms, 1 + max(partition.modified_ms for partition in stored))
        self._last_load_id += 1
        fields |= {"feed": key[0], "file": key[1], "load_id": self._last_load_id}
        parsed = [
            partition._replace(parsed_path=partition.path, modified_ms=modified_ms, **fields)
            for partition in save.partitions
        ]
        self._known_paths.update(partition.path for partition in parsed)
        merged, now_ms = [], get_time_ms()
        for partition in merge_save(self.paths, stored, save._replace(partitions=parsed)):
            if partition.state == "withdrawn" and not partition.withdrawal_id:
                withdrawal_id = create_withdrawal_id(fields, modified_ms, partition.reason)
                partition = partition._replace(withdrawal_id=withdrawal_id, withdrawn_ms=now_ms)
            merged.append(
                partition._replace(excluded_ms=None) if partition.excluded_ms else partition
            )
        self.set_partitions(key, merged)
        retained_before, retained_after = (
            sum(partition.samples for partition in partitions if partition.state == "retained")
            for partitions in (stored, merged)
        )
        return retained_after - retained_before

    def record_result(
        self,
        key: FileKey,
        result: LoadResult,
        options_fingerprint: str,
        modified_ms: int,
        **save_flags: bool,
    ) -> None:
        """Store the result of a load. `save_flags` are fields of `Save`."""
        previous, message = self.files.get(key), result.message
        if previous and result.digest and previous.digest == result.digest:
            modified_ms = previous.modified_ms
        if result.status == "loaded":
            current = [p for p in self.get_partitions(key) if p.state == "current"]
            has_same_bytes = any(partition.digest == result.digest for partition in current)
            save = Save(
                list(result.partitions),
                result.tags,
                result.has_row_per_tag,
                **{"is_reparse": has_same_bytes} | save_flags,
            )
            retained_count = self.record_save(
                key,
                save,
                modified_ms,
                digest=result.digest,
                options_fingerprint=options_fingerprint,
            )
            if retained_count > 0 and not save.is_pull:
                note = (
                    f"Values kept from the previous save, which this one lacks: {retained_count:,}."
                )
                message = f"{message} {note}".strip()
                if 0 < _get_end_ms(save.partitions) <= _get_end_ms(current):  # not a rotation
                    self.warnings.append(f"{key[1]}: {note} `tuyere withdraw` removes them.")
        self.files[key] = FileEntry(
            *key,
            status=result.status,
            rows_read=result.rows_read,
            rows_rejected=result.rows_rejected,
            message=message,
            modified_ms=modified_ms,
            loaded_ms=get_time_ms(),
            cursor=None,
            digest=result.digest,
            options_fingerprint=options_fingerprint,
            tags_fingerprint=None,
            parse_message=message,
            tags="\n".join(sorted(result.tags)),
            ambiguous_columns="\n".join(sorted(result.ambiguous_columns)),
        )

    def get_pull_cursor(self, feed: str, options: ParseOptions) -> str | None:
        """The cursor of the feed's last pull, or None if all rows must be pulled."""
        entry = self.files.get((feed, PULL_FILE_NAME))
        fingerprint = compute_fingerprint(options.get_fingerprint_fields())
        return entry.cursor if entry and entry.options_fingerprint == fingerprint else None

    def record_pull(
        self,
        feed: str,
        options: ParseOptions,
        result: LoadResult,
        cursor: str | None,
        is_partial: bool = False,
    ) -> bool:
        """Store a pull as another save of the file `query`. Returns whether new rows arrived.

        `cursor` is opaque. After a refused pull the previous cursor is kept. Unless
        `is_partial`, a stored value that the pull lacks after its first row may be withdrawn.
        """
        key, fingerprint = (
            (feed, PULL_FILE_NAME),
            compute_fingerprint(options.get_fingerprint_fields()),
        )
        previous, previous_cursor = self.files.get(key), self.get_pull_cursor(feed, options)
        if result.status == "refused":
            self.record_result(key, result, fingerprint, get_time_ms())
            self.update_file(key, cursor=previous_cursor)
            return False
        digest = compute_fingerprint(fingerprint, [(p.furnace, p.path) for p in result.partitions])
        self._known_paths.update(partition.path for partition in result.partitions)
        is_new = previous is None or previous.digest != digest
        if is_new:
            # A refused pull records the new fingerprint too, so only the partitions show a change.
            has_new_options = not previous_cursor and any(
                p.state == "current" and p.options_fingerprint != fingerprint
                for p in self.get_partitions(key)
            )
            result = result._replace(digest=digest)
            self.record_result(
                key,
                result,
                fingerprint,
                get_time_ms(),
                is_pull=True,
                is_partial=is_partial,
                is_reparse=has_new_options,
            )
            if previous and previous_cursor:  # a tag that this pull lacks may have come before
                tags = result.tags.union(previous.tags.splitlines())
                self.update_file(key, tags="\n".join(sorted(tags)))
        self.update_file(key, cursor=cursor)
        return is_new

    def list_withdrawals(self) -> pl.DataFrame:
        """All withdrawals, oldest first, as `WITHDRAWAL_SCHEMA`."""
        return summarize_withdrawals(self.partitions, self.manual_withdrawals)

    def list_new_withdrawals(self) -> pl.DataFrame:
        """The withdrawals since the manifest was opened."""
        return self.list_withdrawals().filter(~pl.col("id").is_in([*self._reported_ids]))

    def commit(self) -> None:
        """Write the tables that changed, and then the catalog."""
        file_state = self.files.copy(), self.unmatched_files.copy()
        has_new_values = not (
            self._is_catalog_current
            and self._is_committed("partitions", self.partitions)
            and self.manual_withdrawals is self._committed_manual_withdrawals
        )
        if has_new_values:
            self._write_if_changed("withdrawals", self.list_withdrawals())
            self._write_if_changed("partitions", self.partitions)
            self._committed_manual_withdrawals = self.manual_withdrawals
        if file_state != self._committed_file_state or "files" not in self._committed_tables:
            self._write_if_changed("files", self._build_file_table())
            self._committed_file_state = file_state
        if has_new_values:
            self._update_catalog()

    def delete_superseded_partitions(self, protected_paths: Iterable[str] = ()) -> None:
        """Delete the files that this manifest listed or wrote, and no longer refers to.

        Call it after `commit`. A file that the manifest never knew is left alone.
        """
        referenced_paths = {*self.partitions["path"], *self.catalog["path"], *protected_paths}
        for path in self._known_paths - referenced_paths:
            (self.paths.raw / path).unlink(missing_ok=True)
        self._known_paths &= referenced_paths

    def _is_committed(self, name: str, rows: pl.DataFrame) -> bool:
        return name in self._committed_tables and rows.equals(self._committed_tables[name])

    def _write_if_changed(self, name: str, rows: pl.DataFrame) -> None:
        if not self._is_committed(name, rows):
            write_table(rows, get_backup_path(self.paths, name), get_table_path(self.paths, name))
            self._committed_tables[name] = rows

    def _update_catalog(self) -> None:
        # A clock that was set back must not hold back what is already published.
        released_ms = self.catalog.select(pl.max("last_ms")).item() or 0
        self.cutoff_ms = max(get_time_ms() + CLOCK_TOLERANCE_MS, released_ms)
        self.catalog = build_catalog(
            self.paths, self.partitions, self.manual_withdrawals, self.catalog, self.cutoff_ms
        )
        if not self._is_committed("catalog", self.catalog):
            write_table(self.catalog, get_table_path(self.paths, "catalog"))
            self._committed_tables["catalog"] = self.catalog
        self._known_paths.update(self.catalog["path"])
        self._is_catalog_current = True

    def _build_file_table(self) -> pl.DataFrame:
        entries = pl.DataFrame([*map(tuple, self.files.values())], FILE_SCHEMA, orient="row")
        message = "The file matches no feed's `files` in plant.toml."
        unmatched_rows = [
            {"file": name, "status": "unmatched", "message": message, "modified_ms": modified_ms}
            for name, modified_ms in self.unmatched_files.items()
        ]
        return pl.concat([entries, pl.DataFrame(unmatched_rows, FILE_SCHEMA)]).sort(_KEY_COLUMNS)


def _get_end_ms(partitions: list[Partition]) -> int:
    return max((partition.last_ms for partition in partitions), default=0)
